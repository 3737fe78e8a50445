"""This package turns gprims, USD's geometric prims, into triangles."""
