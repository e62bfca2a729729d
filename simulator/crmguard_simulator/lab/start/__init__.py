"""The files that a student starts with."""
