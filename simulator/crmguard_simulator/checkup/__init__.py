"""`crmguard check`: examines somebody else's MCP server."""
