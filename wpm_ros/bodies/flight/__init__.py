"""Multirotors in flight. Nothing imports this package unless physics is on and the scene has a vehicle."""
