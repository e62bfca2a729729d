"""Scenarios that only the lab plays. Each returns whether its task was done, and says in its story why not."""
