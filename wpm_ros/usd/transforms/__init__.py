"""Where prims are, over time."""
