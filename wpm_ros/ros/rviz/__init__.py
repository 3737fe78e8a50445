"""Showing the scene in rviz2."""
