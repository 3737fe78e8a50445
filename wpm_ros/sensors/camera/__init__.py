"""The colour and the thermal camera."""
