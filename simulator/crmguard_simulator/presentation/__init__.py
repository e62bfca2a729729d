"""`demo --present`: the demo, one key at a time, for people who have never heard of MCP."""
