"""The ROS 2 driver, the bag writer and their clients."""
