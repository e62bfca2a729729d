"""The servers' own state: the audit log, and the budgets that commit together with it."""
