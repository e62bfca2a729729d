"""The CRM's REST API: generous endpoints that return whole records, as a vendor's do."""
