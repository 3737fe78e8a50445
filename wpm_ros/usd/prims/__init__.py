"""What prims say: their tree, what they inherit, their labels and their materials."""
