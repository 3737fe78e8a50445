"""Casting rays."""
