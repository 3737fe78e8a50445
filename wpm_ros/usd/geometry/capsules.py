"""This module builds a capsule from a side and two caps, which capsules of any proportions can share.

Scaling cannot change a capsule's proportions, so a whole mesh for each would cost 16,000 triangles a capsule.
"""

from typing import NamedTuple

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.usd.geometry.tessellation import STEP_RAD, Form, seam_latitude

_OVERLAP_RAD = 0.01
"""How far at least a cap reaches on inside the side, so that rounding cannot open a crack between them."""


class Part(NamedTuple):
    """A part is a form at its place in a shape."""

    form: Form
    matrix: Floats
    """The [4, 4] transform from the form to the shape."""


def capsule_parts(bottom: float, top: float, height: float) -> list[Part]:
    """Returns the parts of a capsule around Z with these radii, whose spheres' centres are `height` apart."""
    if abs(bottom - top) >= height:  # The larger sphere swallows the other.
        radius = max(bottom, top)
        return [_placed(Form("Sphere"), (radius, radius, radius), np.copysign(height / 2, top - bottom))]
    seam = seam_latitude(bottom, top, height)
    parts = [_side(bottom, top, height, seam)]
    if bottom:
        parts.append(_placed(_cap(seam), (bottom, bottom, bottom), -height / 2))
    if top:
        parts.append(_placed(_cap(-seam), (top, -top, -top), height / 2))  # The same cap, upside down.
    return parts


def _side(bottom: float, top: float, height: float, seam: float) -> Part:
    # The side's rims lie on the caps' facets, which between two rings are a little inside the true spheres.
    depth = np.cos(STEP_RAD / 2) / np.cos(seam % STEP_RAD - STEP_RAD / 2)
    low = -height / 2 + bottom * depth * np.sin(seam)
    high = height / 2 + top * depth * np.sin(seam)
    width = depth * np.cos(seam)
    return _placed(Form("Side", (bottom, top)), (width, width, high - low), (low + high) / 2)


def _cap(seam: float) -> Form:
    """Returns a cap that reaches past a latitude. Those of tapered capsules end on a ring, so that there are few."""
    if seam == 0:
        return Form("Cap", (_OVERLAP_RAD,))
    end = np.ceil((seam + _OVERLAP_RAD) / STEP_RAD) * STEP_RAD
    return Form("Cap", (min(float(end), np.pi / 2),))


def _placed(form: Form, scales: tuple[float, float, float], z: float) -> Part:
    matrix = np.diag([*scales, 1.0])
    matrix[2, 3] = z
    return Part(form, matrix)
