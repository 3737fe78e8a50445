"""Solid bases and rigid bodies. Rapier is imported by `world` and its parts, and only once a scene has such a body."""
