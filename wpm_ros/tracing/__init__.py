"""The tracing core that every sensor shares. docs/architecture.md describes it."""
