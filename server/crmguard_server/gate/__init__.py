"""Writing: a tool plans an operation, the gate holds it if a person must decide, and `changes.py` makes it once."""
