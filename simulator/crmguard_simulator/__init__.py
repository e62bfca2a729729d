"""Starts stacks, builds weakened servers, and plays scenarios against them."""
