"""The benchmark's scene: a seeded town of 993,002 triangles, with a 128 x 2048 lidar in the middle."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf, Usd, UsdGeom, UsdShade

LIDAR = "/World/Robot/Lidar"
EYE = np.array([0.3, 0.2, 1.8])
ELEVATIONS_DEG = np.linspace(-22.5, 22.5, 128)
TICKS = 2048
ORCHARD_TREES = 100_000

_TYPES = Sdf.ValueTypeNames
_DRIVE_S = 60
_BUILDINGS, _TREES, _TREE_SHAPES = 150, 400, 8

Shape = tuple[NDArray[np.float64], NDArray[np.int64]]


@dataclass(frozen=True)
class Item:
    """An item is one placed shape of the town, with its material's base."""

    shape: str
    base: str
    scale: NDArray[np.float64]
    position: NDArray[np.float64]


class Town:
    """The town is rolling ground with buildings and trees. `detail` multiplies its number of triangles."""

    def __init__(self, detail: float = 1) -> None:
        self._shapes = dict(_shapes(detail**0.5))
        self._items = list(_items())

    def flattened(self) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
        """Returns the town as one mesh in world coordinates, for the peers."""
        points = [self._shapes[item.shape][0] * item.scale + item.position for item in self._items]
        firsts = np.cumsum([0, *map(len, points)])
        faces = [self._shapes[item.shape][1] + first for item, first in zip(self._items, firsts, strict=False)]
        return np.concatenate(points).astype(np.float32), np.concatenate(faces).astype(np.uint32)

    def write(
        self, path: Path, *, moving: bool = False, tiles: int = 1, ultrasonic: bool = False, dust_m: float | None = None
    ) -> Path:
        """Writes the town as USD. With `moving`, the lidar drives a circle at 5 m/s, and 100 trees slide and turn.

        `dust_m` puts a cloud of dust that far along x.
        """
        stage = Usd.Stage.CreateNew(str(path))
        UsdGeom.SetStageMetersPerUnit(stage, 1)
        UsdGeom.SetStageUpAxis(stage, "Z")
        stage.SetTimeCodesPerSecond(1)
        stage.CreateClassPrim("/Shapes")
        for name, (points, faces) in self._shapes.items():
            mesh = UsdGeom.Mesh.Define(stage, f"/Shapes/{name}/Mesh")
            mesh.CreateSubdivisionSchemeAttr("none")
            mesh.CreatePointsAttr(points.astype(np.float32))
            mesh.CreateFaceVertexCountsAttr(np.full(len(faces), 3, np.int32))
            mesh.CreateFaceVertexIndicesAttr(faces.astype(np.int32).ravel())
        for number, item in enumerate(self._items):
            _place(stage, number, item, moves=moving and number >= len(self._items) - 100)

        if dust_m is not None:
            cloud = UsdGeom.Xform.Define(stage, "/World/Dust")
            cloud.AddTranslateOp().Set((dust_m, 0, 1))
            cloud.GetPrim().CreateAttribute("wpm:cloud:visibility_m", _TYPES.Double).Set(5)
            cloud.GetPrim().CreateAttribute("wpm:cloud:size", _TYPES.Double3).Set((6, 4, 3))
        robot = UsdGeom.Xform.Define(stage, "/World/Robot")
        if moving:
            robot.AddTranslateOp(opSuffix="centre").Set((0, 3, 0))
            _animate(robot.AddRotateZOp(), 0, np.degrees(5 / 3) * _DRIVE_S)
            robot.AddTranslateOp(opSuffix="radius").Set((0, -3, 0))
        if ultrasonic:
            _sensor(stage, "/World/Robot/Sonar", "OmniAcoustic", "OmniSensorGenericAcousticWpmAPI", EYE * (1, 1, 0.4))
        else:
            _lidars(stage, tiles)
        stage.Save()
        return path


def write_orchard(path: Path, scanners: int, spacing_m: float) -> Path:
    """Writes a second scene: many point instances on a strip of land, with a row of 360-ray scanners along it."""
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdGeom.SetStageUpAxis(stage, "Z")
    trees = UsdGeom.PointInstancer.Define(stage, "/World/Trees")
    trees.CreatePrototypesRel().AddTarget(UsdGeom.Cube.Define(stage, "/World/Trees/Tree").GetPath())
    trees.CreateProtoIndicesAttr(np.zeros(ORCHARD_TREES, np.int32))
    positions = np.random.default_rng(0).uniform((-300, 5, 1), (2700, 1000, 1), (ORCHARD_TREES, 3))
    trees.CreatePositionsAttr(positions.astype(np.float32))
    for number in range(scanners):
        position = np.array([number * spacing_m, 0, 1.0])
        prim = _sensor(stage, f"/World/Scanner{number}", "OmniLidar", "OmniSensorGenericLidarWpmAPI", position)
        _set_pattern(prim, 360, [0.0])
    stage.Save()
    return path


def sweep() -> NDArray[np.float32]:
    """Returns the lidar's rays in firing order, as rows of origin and direction."""
    azimuths, elevations = np.linspace(0, 2 * np.pi, TICKS)[:, None], np.radians(ELEVATIONS_DEG)
    rays = np.empty((TICKS, len(elevations), 6), np.float32)
    rays[..., :3], rays[..., 5] = EYE, np.sin(elevations)
    rays[..., 3], rays[..., 4] = np.cos(azimuths) * np.cos(elevations), np.sin(azimuths) * np.cos(elevations)
    return rays.reshape(-1, 6)


def _grid(vertices: NDArray[np.float64]) -> Shape:
    """Returns two triangles for each cell of a [side, side, 3] grid."""
    numbers = np.arange(len(vertices) ** 2).reshape(len(vertices), -1)
    here, right, below, across = numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, :-1], numbers[1:, 1:]
    return vertices.reshape(-1, 3), np.array(
        [np.dstack([here, right, below]), np.dstack([right, across, below])]
    ).reshape(-1, 3)


def _shapes(fineness: float) -> Iterator[tuple[str, Shape]]:
    random = np.random.default_rng(0)
    east, north = np.meshgrid(*2 * [np.linspace(-150, 150, round(399 * fineness) + 1)])
    swell = 0.15 * np.sin(0.21 * east) * np.cos(0.17 * north)
    yield "Ground", _grid(np.dstack([east, north, swell + random.normal(0, 0.005 / fineness, east.shape)]))

    corners = np.indices((2, 2, 2)).reshape(3, -1).T * (2.0, 2.0, 1.0) - (1, 1, 0)
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    yield "Building", (corners, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))

    steps = np.linspace(0, np.pi, round(29 * fineness) + 1)
    around, down = np.meshgrid(2 * steps, steps)
    ball = np.dstack([np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)])
    for number in range(_TREE_SHAPES):
        yield f"Tree{number}", _grid(ball * (1 + random.normal(0, 0.08 / fineness, around.shape))[..., None])


def _items() -> Iterator[Item]:
    random = np.random.default_rng(1)

    def site(clearance_m: float, height_m: float) -> NDArray[np.float64]:
        spot = random.uniform(-140, 140, 2)
        return np.append(spot, height_m) if np.linalg.norm(spot) >= clearance_m else site(clearance_m, height_m)

    yield Item("Ground", "asphalt", np.ones(3), np.zeros(3))
    for _ in range(_BUILDINGS):
        yield Item("Building", "concrete", np.append(random.uniform(3, 8, 2), random.uniform(5, 30)), site(25, -0.2))
    for number in range(_TREES):
        yield Item(f"Tree{number % _TREE_SHAPES}", "leaf_grass", np.full(3, random.uniform(1, 2.5)), site(6, 3))


def _animate(operation: UsdGeom.XformOp, first: Any, last: Any) -> None:
    operation.Set(first, 0)
    operation.Set(last, _DRIVE_S)


def _place(stage: Usd.Stage, number: int, item: Item, *, moves: bool) -> None:
    xform = UsdGeom.Xform.Define(stage, f"/World/{item.shape}_{number}")
    xform.GetPrim().GetReferences().AddInternalReference(f"/Shapes/{item.shape}")
    xform.GetPrim().SetInstanceable(True)
    translation = xform.AddTranslateOp()
    translation.Set(tuple(item.position))
    if moves:
        # At 1.5 m/s along the circle that it stands on, so that the town keeps its density.
        along = np.cross((0, 0, 1), item.position) / np.linalg.norm(item.position[:2])
        _animate(translation, tuple(item.position), tuple(item.position + 1.5 * _DRIVE_S * along))
        _animate(xform.AddRotateZOp(), 0, (10 + number % 20) * _DRIVE_S)
    xform.AddScaleOp().Set(tuple(item.scale))
    material = UsdShade.Material.Define(stage, f"/World/Looks/{item.base}")
    material.GetPrim().CreateAttribute("omni:simready:nonvisual:base", _TYPES.Token).Set(item.base)
    UsdShade.MaterialBindingAPI.Apply(xform.GetPrim()).Bind(material)


def _sensor(stage: Usd.Stage, path: str, type_name: str, schema: str, position: NDArray[np.float64]) -> Usd.Prim:
    prim = stage.DefinePrim(path, type_name)
    prim.AddAppliedSchema(schema)
    prim.CreateAttribute("wpm:axes", _TYPES.Token).Set("ros")
    prim.CreateAttribute("xformOp:translate", _TYPES.Double3).Set(tuple(position))
    prim.CreateAttribute("xformOpOrder", _TYPES.TokenArray).Set(["xformOp:translate"])
    return prim


def _set_pattern(lidar: Usd.Prim, ticks: int, elevations_deg: list[float]) -> None:
    rows = len(elevations_deg)
    for name, kind, value in (
        ("rotPatternFiringResDeg", _TYPES.Float, 360 / ticks),
        ("firingPattern:p001:azimuthDeg", _TYPES.FloatArray, [0] * rows),
        ("firingPattern:p001:elevationDeg", _TYPES.FloatArray, elevations_deg),
        ("firingPattern:p001:fireTimeNs", _TYPES.UIntArray, [0] * rows),
        ("firingPattern:p001:channelId", _TYPES.UIntArray, list(range(rows))),
    ):
        lidar.CreateAttribute(f"omni:sensor:LidarWpm:{name}", kind).Set(value)


def _lidars(stage: Usd.Stage, tiles: int) -> None:
    paths = [LIDAR, *(f"{LIDAR}{tile}" for tile in range(1, tiles))]
    prims = [
        _sensor(stage, path, "OmniLidar", "OmniSensorGenericLidarWpmAPI", EYE + np.array([*divmod(tile, 8), 0]) / 2)
        for tile, path in enumerate(paths)
    ]
    _set_pattern(prims[0], TICKS, ELEVATIONS_DEG.tolist())
    for name, kind, value in (
        ("elementsCoordsType", _TYPES.Token, "CARTESIAN"),
        ("minDetectableReflectance", _TYPES.Float, 0),
        ("maxReturns", _TYPES.UInt, 2 if tiles == 1 else 1),
    ):
        prims[0].CreateAttribute(f"omni:sensor:LidarWpm:{name}", kind).Set(value)
    if tiles > 1:
        stage.DefinePrim("/Tiles", "RenderProduct").CreateRelationship("camera").SetTargets(paths)
