"""Reading the calibration file that came with a lidar, in each vendor's format."""
