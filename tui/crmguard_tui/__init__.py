"""Replays runs in a terminal, from the audit log alone. It never writes, and needs no running service."""
