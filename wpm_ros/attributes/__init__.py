"""Declaring each setting once, for USD, ROS, validation and the manual."""
