"""The generic model, which gives raw wave paths."""
