"""From a lidar's returns to bytes."""
