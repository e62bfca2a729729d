"""Masking: keeps personal values and secrets from a model, in their own fields and in typed text."""
