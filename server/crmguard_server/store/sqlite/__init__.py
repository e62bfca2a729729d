"""The servers' state in the home's `audit.db`, which is the default."""
