"""From a lidar's firings to its returns."""
