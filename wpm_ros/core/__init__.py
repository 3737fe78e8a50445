"""The basics that every other package shares."""
