"""ROS's standard `simulation_interfaces`, as Jazzy has them."""
