"""Textures and vertex colours on a device: the colour at a hit, and the holes that rays pass through."""
