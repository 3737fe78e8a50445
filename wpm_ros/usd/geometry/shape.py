"""This module defines what reading one gprim gives."""

from dataclasses import dataclass, field

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Mesh, Visibility
from wpm_ros.usd.stage.time_codes import ALWAYS
from wpm_ros.usd.stage.values import Integers


@dataclass(frozen=True, eq=False)
class Shape:
    """A shape is a mesh, which other prims may share, as one prim places it."""

    mesh: Mesh
    matrix: Floats = field(default_factory=lambda: np.eye(4))
    """The [4, 4] transform from the mesh to its prim."""
    visibility: Visibility = ALWAYS
    """A mesh whose faces change over time is a series of shapes, each visible in its turn."""
    parts: "tuple[Shape, ...]" = ()
    """The further meshes of a closed shape that is built from several. Hits on them count as hits on the first."""
    origins: tuple[Integers, Integers] | None = None
    """The authored corners and the authored face of each triangle, for a Mesh that has primvars to look up by them."""
