"""How a tool is declared: its arguments, its output, and what it costs to undo."""
