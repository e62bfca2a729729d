"""MCP, over HTTP and stdio. Nothing else imports the SDK."""
