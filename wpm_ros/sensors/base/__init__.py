"""The contract that every kind of sensor meets."""
