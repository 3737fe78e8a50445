"""Names, endpoints and start-up: the layer next to rclpy."""
