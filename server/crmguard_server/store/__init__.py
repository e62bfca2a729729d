"""The servers' own state, on SQLite or PostgreSQL: the audit log, and all that commits together with it."""
