"""How surfaces respond to a wave."""
