"""TF, odometry and `cmd_vel`."""
