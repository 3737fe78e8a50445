"""Physical constants."""

SPEED_OF_LIGHT_MPS = 299_792_458.0
ZERO_CELSIUS_K = 273.15
STANDARD_GRAVITY_MPS2 = 9.80665
"""The value that defines the standard atmosphere."""
SCENE_GRAVITY_MPS2 = 9.81
"""The gravity that acts in a scene, which is the value that the Nexus schemas assume."""
