"""Loading a scene, advancing its time and running its captures."""
