"""What an operator sets up: the home, its settings and its keys."""
