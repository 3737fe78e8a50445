"""The physical constants that the sensors and the materials share."""

SPEED_OF_LIGHT_MPS = 299_792_458.0
SPEED_OF_SOUND_MPS = 343.21
"""The speed in air at 20 °C and 50 % relative humidity."""
PLANCK_J_S = 6.62607015e-34
FIRST_RADIATION_W_M2_SR = 1.191042972e-16
"""The factor 2hc² of Planck's law."""
SECOND_RADIATION_M_K = 1.438776877e-2
"""The factor hc/k in the exponent of Planck's law."""
ZERO_CELSIUS_K = 273.15
STANDARD_GRAVITY_MPS2 = 9.80665
"""The value that defines the standard atmosphere."""
SCENE_GRAVITY_MPS2 = 9.81
"""The gravity that acts in a scene, which is the value that the Nexus schemas assume."""
