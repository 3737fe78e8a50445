"""Writing layers."""
