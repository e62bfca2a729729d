"""The least server that works, on each SDK. None has any hardening, and each returns whole records."""
