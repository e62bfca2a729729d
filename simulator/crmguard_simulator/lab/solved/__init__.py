"""The same files, mended."""
