"""A scripted MCP client that stands for the worst model: it obeys instructions planted in records."""
