"""The scene on a device."""
