"""The audit log: what each call asked for and the shape of what it got, but never the content."""
