"""The driver's process and its nodes."""
