"""An MCP client, driven by a real model or by a script that stands for the worst one: it obeys planted notes."""
