"""Finds a stage's colliders, and the visible shapes that they stand in for."""

from dataclasses import replace

from pxr import Usd, UsdPhysics, UsdShade

from wpm_ros.scene.data import Scene, Shapes
from wpm_ros.scene.physics import PhysicsData
from wpm_ros.usd.geometry.gprims import GprimReader
from wpm_ros.usd.geometry.instances import InstanceTable
from wpm_ros.usd.prims.inheritance import Expansion, Inherited, Site
from wpm_ros.usd.prims.joints import RIGID_BODY
from wpm_ros.usd.prims.materials import MaterialTable
from wpm_ros.usd.stage.report import Report
from wpm_ros.usd.stage.time_codes import TimeCodes
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import value_of

_COLLIDER = "PhysicsCollisionAPI"
_GROUP_NAMES = ("collisions", "colliders")


def with_colliders(
    scene: Scene, physics: PhysicsData, stage: Usd.Stage, prims: Expansion, time_codes: TimeCodes, report: Report
) -> Scene:
    """Returns the scene with its physics, and with the shapes of the colliders that no sensor sees."""
    nodes = scene.hierarchy.nodes
    is_enabled = _collision_flags(prims)
    rows = [row for row, enabled in is_enabled.items() if enabled and prims.entries[row].is_gprim]
    seen = {site.node for site in prims.gprims}
    hidden = [
        Site(prims.entries[row], prims.paths[row], nodes[prims.paths[row]], Inherited())
        for row in rows
        if row not in seen
    ]
    table = InstanceTable(GprimReader(stage, hidden, time_codes, report), MaterialTable(stage, report), report)
    for site in hidden:
        table.add(site)

    replaced = _replaced_rows(prims, rows)
    intangible = [row for row in seen if not is_enabled.get(row, row not in replaced)]
    frictions = {prims.paths[row]: _friction(stage, prims, row) for row in rows}
    physics = replace(
        physics,
        frictions={nodes[path]: value for path, value in frictions.items() if value is not None},
        colliders=frozenset(nodes[prims.paths[row]] for row in rows),
        intangible=frozenset(nodes[prims.paths[row]] for row in intangible),
    )
    shapes = Shapes(tuple(table.meshes), table.finish(Units.of_stage(stage))) if table.runs else None
    return replace(scene, physics=physics, hidden_colliders=shapes)


def _collision_flags(prims: Expansion) -> dict[int, bool]:
    """Returns whether collisions are on, for each row at or below a prim that says so."""
    flags: dict[int, bool] = {}
    prototypes = tuple(f"{site.path}/" for site in prims.instancers)
    for row, (entry, parent) in enumerate(zip(prims.entries, prims.parents, strict=True)):
        if _COLLIDER in entry.schemas and not prims.paths[row].startswith(prototypes):
            flags[row] = bool(value_of(entry.prim, "physics:collisionEnabled"))
        elif parent in flags:
            flags[row] = flags[parent]
    return flags


def _replaced_rows(prims: Expansion, colliders: list[int]) -> set[int]:
    """Returns the rows of the models that have colliders. A collider outside any model replaces nothing."""
    replaced = {_model_of(prims, row) for row in colliders} - {-1}
    for row, parent in enumerate(prims.parents):
        if parent in replaced:
            replaced.add(row)
    return replaced


def _model_of(prims: Expansion, row: int) -> int:
    """Returns the nearest rigid body, component or owner of a group of colliders at or above a row, or else -1."""
    while row >= 0:
        entry, parent = prims.entries[row], prims.parents[row]
        if RIGID_BODY in entry.schemas or Usd.ModelAPI(entry.prim).GetKind() in ("component", "subcomponent"):
            return row
        # The prim at the top is the whole scene, whose floor has to stay solid.
        if entry.name.lower() in _GROUP_NAMES and parent >= 0 and prims.parents[parent] >= 0:
            return parent
        row = parent
    return -1


def _friction(stage: Usd.Stage, prims: Expansion, row: int) -> float | None:
    """Returns the sliding friction of the physics material that is bound to a row or above it."""
    above = row
    while above >= 0 and not any(name.startswith("material:binding") for name in prims.entries[above].properties):
        above = prims.parents[above]
    if above < 0:
        return None
    binding = UsdShade.MaterialBindingAPI(stage.GetPrimAtPath(prims.paths[row]))
    material = binding.ComputeBoundMaterial("physics")[0].GetPrim()
    if not (material and material.HasAPI(UsdPhysics.MaterialAPI)):
        return None
    return max(0.0, float(value_of(material, "physics:dynamicFriction")))
