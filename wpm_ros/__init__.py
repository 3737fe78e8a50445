"""Physically based lidar, ultrasonic and wave-path sensors from a USD scene."""
