"""Opening a stage, and reading values from it."""
