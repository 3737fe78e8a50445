"""Mesh files, height maps and outlines, as plain arrays."""
