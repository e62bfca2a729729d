"""What a team copies: the guarded MCP servers, the gate, the approval desk and the audit log."""
