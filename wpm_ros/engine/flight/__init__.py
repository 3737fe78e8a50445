"""The vehicles of a running scene, and their autopilots. It is imported only if there are any."""
