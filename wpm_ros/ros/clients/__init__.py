"""Starting and calling a driver."""
