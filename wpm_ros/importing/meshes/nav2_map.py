"""Extrudes a Nav2 map into walls on a floor."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.rotations import Floats, matrix_from_rpy, rigid_transform
from wpm_ros.core.yaml_text import invisible_cause, read_yaml
from wpm_ros.importing.description import Material
from wpm_ros.importing.meshes.generated import boxes
from wpm_ros.importing.meshes.part import Part
from wpm_ros.importing.meshes.reading import read_pixels

WALL_HEIGHT_M = 2.0
MOST_PIXELS = 100_000_000
MOST_WALLS = 500_000

_FLOOR_THICKNESS_M = 0.1
_Share = Annotated[float, Field(ge=0, le=1)]
_Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]


class _MapFile(BaseModel):
    """These are the keys of a map's YAML that decide where its walls are."""

    model_config = ConfigDict(allow_inf_nan=False)

    image: str
    resolution: Annotated[float, Field(gt=0, le=1e3)]
    origin: tuple[_Coordinate, _Coordinate, float]
    negate: bool
    occupied_thresh: _Share
    mode: Annotated[Literal["trinary", "scale", "raw"], BeforeValidator(lambda mode: str(mode).lower())] = "trinary"


def read_map(path: Path) -> tuple[list[Part], Floats]:
    """Returns a map's floor and its walls, if it has any, and their [4, 4] pose. Raises SceneError."""
    keys = _read_keys(path)
    try:
        brightness, is_opaque = read_pixels(path.parent / Path(keys.image).expanduser(), MOST_PIXELS)
    except SceneError as error:
        raise SceneError(f"{path}: image: {error}") from None
    rectangles = _rectangles((_is_occupied(brightness, keys) & is_opaque)[::-1]) * keys.resolution
    if len(rectangles) > MOST_WALLS:
        raise SceneError(f"{path}: the map has {len(rectangles):,} pieces of wall; the limit is {MOST_WALLS:,}")

    length, width = np.array(brightness.shape) * keys.resolution
    floor = boxes(np.array([[0, 0, -_FLOOR_THICKNESS_M]]), np.array([[width, length, 0]]))
    parts = [replace(floor, names=("floor",), material=Material("floor", (0.5, 0.5, 0.5)))]
    if len(rectangles):
        walls = boxes(np.insert(rectangles[:, :2], 2, 0, 1), np.insert(rectangles[:, 2:], 2, WALL_HEIGHT_M, 1))
        parts.append(replace(walls, names=("wall",), material=Material("wall", (0.8, 0.8, 0.8))))
    x, y, yaw = keys.origin
    return parts, rigid_transform([x, y, 0], matrix_from_rpy([0, 0, yaw]))


def _read_keys(path: Path) -> _MapFile:
    try:
        document = read_yaml(path, as_text=True, unique_keys=True)
    except ConfigError as error:
        raise SceneError(str(error)) from None
    if not isinstance(document, dict) or not document.keys() & _MapFile.model_fields.keys():
        cause = invisible_cause(path.read_bytes())
        raise SceneError(f"{path} is not a Nav2 map, since it names no image{cause}; a rig goes after --rig")
    try:
        return _MapFile.model_validate(document)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise SceneError(f"{path}: {faults}{invisible_cause(path.read_bytes())}") from None


def _is_occupied(brightness: NDArray[np.float32], keys: _MapFile) -> NDArray[np.bool_]:
    if keys.mode == "raw":
        percent = np.rint(brightness * 255)
        return (percent >= round(keys.occupied_thresh * 100, 6)) & (percent <= 100)
    return (brightness if keys.negate else 1 - brightness) >= keys.occupied_thresh


def _rectangles(cells: NDArray[np.bool_]) -> NDArray[np.integer[Any]]:
    """Covers the cells with [rectangles, 4] of left, bottom, right and top: the rows' runs, joined where they stack."""
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    runs = np.stack([edges[::2], edges[1::2], rows[::2]], 1)
    runs = runs[np.lexsort(runs.T[::-1])]
    is_first = np.ones(len(runs), bool)
    is_first[1:] = (np.diff(runs, axis=0) != (0, 0, 1)).any(1)
    firsts, lasts = runs[is_first], runs[np.roll(is_first, -1)]
    return np.stack([firsts[:, 0], firsts[:, 2], lasts[:, 1], lasts[:, 2] + 1], 1)
