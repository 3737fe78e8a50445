"""Translates Gazebo's sensors and drive plugins, Classic and current, into the settings of our own."""
