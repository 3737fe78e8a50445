"""Turning gprims into triangles."""
