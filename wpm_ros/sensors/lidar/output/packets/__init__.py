"""Encoding returns as the UDP packets of real lidars."""
