"""The company's systems: a CRM with row-level visibility, its authorization server, and their seed data."""
