"""Writing bags."""
