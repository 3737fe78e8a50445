"""The colours of Gazebo's stock materials, which SDF and URDF both name."""

from wpm_ros.importing.description import Vector

# Our own colours for the words in the names of Gazebo's stock materials. The first word that matches counts.
_STOCK_COLORS = {
    "darkgr": (0.175, 0.175, 0.175),
    "black": (0.05, 0.05, 0.05),
    "white": (1.0, 1.0, 1.0),
    "grey": (0.7, 0.7, 0.7),
    "gray": (0.7, 0.7, 0.7),
    "skyblue": (0.13, 0.44, 0.7),
    "blue": (0.0, 0.0, 1.0),
    "green": (0.0, 1.0, 0.0),
    "yellow": (1.0, 1.0, 0.0),
    "orange": (1.0, 0.5, 0.05),
    "purple": (1.0, 0.0, 1.0),
    "turquoise": (0.0, 1.0, 1.0),
    "indigo": (0.33, 0.0, 0.5),
    "gold": (0.8, 0.65, 0.1),
    "wood": (0.6, 0.42, 0.24),
    "brick": (0.55, 0.27, 0.2),
    "grass": (0.25, 0.45, 0.15),
    "road": (0.2, 0.2, 0.2),
    "red": (1.0, 0.0, 0.0),
}


def script_color(name: str) -> Vector | None:
    """Returns the colour of one of Gazebo's stock materials, such as `Gazebo/Red`, if its name tells."""
    family, _, material = name.lower().partition("/")
    return next((color for word, color in _STOCK_COLORS.items() if family == "gazebo" and word in material), None)
