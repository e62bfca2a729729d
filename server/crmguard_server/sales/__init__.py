"""The integration for the mock CRM. It uses only the public names, exactly as an adopter would."""
