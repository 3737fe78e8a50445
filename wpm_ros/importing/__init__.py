"""Readers of robots and worlds that are not USD. Each format becomes one plain description, and that a USD layer."""
