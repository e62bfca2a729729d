"""Makes the CRM's fictional data. The same recipe always gives the same rows."""
