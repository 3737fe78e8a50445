"""Working with the generic wave model's output, from `Simulation.step` or from a topic. Needs no ROS."""

from wpm_ros.sensors.generic.arrays import ContributionArrays, Paths

__all__ = ["ContributionArrays", "Paths"]
