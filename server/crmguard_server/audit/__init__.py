"""Writing the audit log. It takes entries, and knows nothing of calls."""
