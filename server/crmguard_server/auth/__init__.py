"""Tokens in both directions: those that callers show to this server, and those that it shows to the CRM."""
