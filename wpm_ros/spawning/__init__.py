"""What can be spawned, each as a small scene: shapes, a walking person, and files."""
