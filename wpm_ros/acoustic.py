"""Working with an ultrasonic sensor's output, from `Simulation.step` or from a topic. Needs only NumPy."""

from wpm_ros.sensors.acoustic.arrays import SignalWayArrays
from wpm_ros.sensors.acoustic.detector import RangeDetector

__all__ = ["RangeDetector", "SignalWayArrays"]
