"""From a lidar's attributes to its firing table."""
