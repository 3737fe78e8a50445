"""The plain form in which every mesh reaches the writer."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats
from wpm_ros.importing.description import Material

MOST_TRIANGLES = 20_000_000
MOST_PARTS = 100_000


@dataclass(frozen=True, eq=False)
class Part:
    """A part is a piece of a mesh that has one material."""

    points: Floats
    """[vertices, 3], in metres."""
    faces: NDArray[np.integer[Any]]
    """[faces, corners], counter-clockwise seen from outside."""
    normals: Floats | None = None
    """[faces * corners, 3] shading normals; None for flat shading."""
    uvs: Floats | None = None
    """[faces * corners, 2] texture coordinates, from the image's lower left corner."""
    material: Material = field(default_factory=Material)
    names: tuple[str, ...] = ()
    """The names by which it can be chosen as a submesh, the most telling first."""
    colors: Floats | None = None
    """[faces * corners, 3] red, green and blue, from 0 to 1."""

    def transformed(self, matrix: Floats) -> Self:
        """Returns the part moved by a [4, 4] transform. A mirrored part still faces outwards."""
        linear = np.asarray(matrix[:3, :3], np.float64)
        is_mirrored = np.linalg.det(linear) < 0
        corners = np.arange(self.faces.size).reshape(self.faces.shape)[:, :: -1 if is_mirrored else 1].ravel()
        normals = None
        if self.normals is not None:
            normals = self.normals[corners] @ np.linalg.pinv(linear)
            normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        return replace(
            self,
            points=self.points @ linear.T + matrix[:3, 3],
            faces=self.faces.ravel()[corners].reshape(self.faces.shape),
            normals=normals,
            uvs=None if self.uvs is None else self.uvs[corners],
            colors=None if self.colors is None else self.colors[corners],
        )


def check_size(parts: int, triangles: int) -> None:
    """Raises SceneError if one file gives more than the limits, which a small one can by repeating its nodes."""
    if parts > MOST_PARTS or triangles > MOST_TRIANGLES:
        raise SceneError(f"it has more than the limit of {MOST_TRIANGLES:,} triangles or {MOST_PARTS:,} nodes")
