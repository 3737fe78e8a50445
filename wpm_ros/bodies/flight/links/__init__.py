"""The links over which an autopilot in another process flies a vehicle."""
