"""The world as plain data, and where everything in it is at any time."""
