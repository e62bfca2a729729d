"""The approval desk: where a second person decides. It is a web service of its own, out of reach of MCP."""
