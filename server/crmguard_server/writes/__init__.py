"""Writing: a tool plans an operation, the gate holds it if it cannot be undone, and `changes.py` makes it once."""
