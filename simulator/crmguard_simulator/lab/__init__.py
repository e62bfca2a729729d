"""The workshop: a student attacks a weak MCP server, and then mends it, one file in each lesson."""
