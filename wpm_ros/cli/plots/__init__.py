"""Pictures of frames. Each kind of sensor draws its own panel."""
