"""The labels of lidar points that the weather made, and that are on no surface."""

FALSE_POINTS = ("fog", "rain", "snow", "dust", "steam", "spray", "reflection")
"""A reflection is a real surface that is seen in wet ground, and so appears below it."""


def false_instance(cause: str) -> int:
    """Returns what a kernel stores as the instance of a false point. It is negative, unlike that of any surface."""
    return -2 - FALSE_POINTS.index(cause)


def false_point_names() -> dict[int, str]:
    """Returns the name of each id that a false point has as both its instance and its class. They count down."""
    return {(false_instance(cause) + 1) % 2**32: f"weather:{cause}" for cause in FALSE_POINTS}
