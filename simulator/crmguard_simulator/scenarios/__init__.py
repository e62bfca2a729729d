"""Scenarios: a task, its steps, and a verdict from the CRM's state and the bytes that the agent received."""
