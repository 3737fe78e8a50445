"""Advice about a stage, which changes nothing that is read."""
