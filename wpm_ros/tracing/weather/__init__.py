"""The environment that every sensor shares, and what its air does to waves."""
