"""Running the stages of a capture."""
