"""Turns a stage into a `Scene`."""

from dataclasses import replace

from pxr import Tf, Usd

from wpm_ros.core.errors import SceneError
from wpm_ros.scene.data import Mesh, Scene, SensorPatterns
from wpm_ros.usd.checks.glass import is_pane, is_two_faced
from wpm_ros.usd.checks.ignored import report_ignored, report_start_time
from wpm_ros.usd.checks.mixed_units import report_mixed_units
from wpm_ros.usd.checks.physics import report_physics
from wpm_ros.usd.geometry.colliders import with_colliders
from wpm_ros.usd.geometry.gprims import GprimReader
from wpm_ros.usd.geometry.instances import InstanceTable
from wpm_ros.usd.geometry.zero_scale import align_squashed
from wpm_ros.usd.prims.inheritance import Expansion, Inherited, expand
from wpm_ros.usd.prims.joints import read_joints
from wpm_ros.usd.prims.materials import MaterialTable
from wpm_ros.usd.prims.prim_tree import PrimTree, plugin_schema
from wpm_ros.usd.prims.prims import read_prims, read_product
from wpm_ros.usd.prims.rigid_bodies import read_rigid_bodies
from wpm_ros.usd.stage.composition import report_composition
from wpm_ros.usd.stage.report import Report, captured_diagnostics, reason
from wpm_ros.usd.stage.time_codes import LOOP_KEY, TimeCodes
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.transforms.hierarchy import HierarchyBuilder
from wpm_ros.usd.transforms.links import choose_carriers
from wpm_ros.usd.transforms.reparenting import reparent

_QUOTED_DIAGNOSTICS = 3
_SOLID = frozenset(("wpm:body:height", "wpm:body:solid"))


def read_scene(stage: Usd.Stage, source_name: str, patterns: SensorPatterns, *, physics: bool = False) -> Scene:
    """Reads a stage into plain data. Its colliders and masses are read with `physics`, or if it has a solid base.

    Raises SceneError if the stage cannot be used at all. Any lesser fault is listed in the scene's problems.
    """
    report = Report(stage)
    try:
        with captured_diagnostics() as diagnostics:
            scene = _read(stage, source_name, patterns, report, physics)
            report_start_time(stage, scene, report)
    except SceneError as error:
        raise SceneError(f"{source_name}: {error}") from None
    except Tf.ErrorException as error:
        raise SceneError(f"{source_name}: {reason(error)}") from None
    except MemoryError:
        raise SceneError(f"{source_name}: there is not enough memory to load this scene") from None
    if diagnostics:
        quoted = " | ".join(diagnostics[:_QUOTED_DIAGNOSTICS])
        if len(diagnostics) > _QUOTED_DIAGNOSTICS:
            quoted += f" (and {len(diagnostics) - _QUOTED_DIAGNOSTICS:,} more)"
        report.add("warning", "", f"USD reports: {quoted}")
    return replace(scene, problems=report.problems())


def _read(stage: Usd.Stage, source_name: str, patterns: SensorPatterns, report: Report, physics: bool) -> Scene:
    units = Units.of_stage(stage)
    time_codes = TimeCodes(stage)
    _report_missing_units(stage, report)
    report_composition(stage, report)

    prim_tree = PrimTree(time_codes, patterns, report)
    roots = prim_tree.subtree(stage.GetPseudoRoot()).children
    prims = expand([(root, root.path) for root in roots], Inherited(), report)
    hierarchy, scattered = HierarchyBuilder(prim_tree, time_codes, units, report).build(prims)

    materials = MaterialTable(stage, report)
    geometry = GprimReader(stage, [*prims.gprims, *(site for site, _ in scattered)], time_codes, report)
    table = InstanceTable(geometry, materials, report)
    for site in prims.gprims:
        table.add(site)
    for site, copies in scattered:
        table.add(site, copies)

    _report_two_faced_glass(table, materials, prims, units, report)
    report_mixed_units(stage, prims, units, report)
    report_ignored(stage, prims, patterns, report)

    meshes, instances = list(table.meshes), table.finish(units)
    align_squashed(hierarchy, meshes, instances)

    joints = read_joints(stage, prims.joints, units, report)
    is_solid = physics or any(not _SOLID.isdisjoint(site.entry.properties) for site in prims.with_settings)
    report_physics(prims, hierarchy, joints, units, report, has_gravity=is_solid, has_dynamics=physics)
    carriers = choose_carriers(hierarchy, prims, joints) if joints else {}
    for link in carriers:
        report.add("note", prims.paths[link], "it rides on the link that it is jointed to; joints are not simulated")
    hierarchy, instances = reparent(hierarchy, instances, carriers)

    prim_data = read_prims(stage, prims.with_settings, patterns, report)
    applied = sorted({name for prim in prim_data.values() for name in prim.schemas})
    default_prim = stage.GetDefaultPrim()
    scene = Scene(
        source=source_name,
        stage_axes=units.axes,
        meters_per_unit=units.meters_per_unit,
        hierarchy=hierarchy,
        meshes=tuple(meshes),
        instances=instances,
        materials=tuple(materials.materials),
        class_names=tuple(table.classes),
        prims=prim_data,
        products=tuple(read_product(stage.GetPrimAtPath(site.path), report) for site in prims.products),
        labels={path: entry.label.name for path, entry in zip(prims.paths, prims.entries, strict=True) if entry.label},
        default_prim=str(default_prim.GetPath()) if default_prim else "",
        loop_ns=_loop_ns(stage, time_codes, report),
        plugin_schemas={name: schema for name in applied if (schema := plugin_schema(name))},
    )
    if not is_solid:
        return scene
    data = read_rigid_bodies(stage, prims, hierarchy.nodes, joints, units, report)
    return with_colliders(scene, data, stage, prims, time_codes, report)


def _report_missing_units(stage: Usd.Stage, report: Report) -> None:
    fallbacks = {
        "metersPerUnit": "USD takes its lengths as centimetres; for metres, put metersPerUnit = 1",
        "upAxis": 'USD takes Y as up; for Z, put upAxis = "Z"',
    }
    for key, advice in fallbacks.items():
        if not stage.HasAuthoredMetadata(key):
            report.add("warning", "", f"the stage has no {key}, so {advice} in the file's header")


def _report_two_faced_glass(
    table: InstanceTable, materials: MaterialTable, prims: Expansion, units: Units, report: Report
) -> None:
    """Warns of glass that rays would cross twice. Each mesh is examined once for each set of materials."""
    panes = {row for row, material in enumerate(materials.materials) if is_pane(material)}
    verdicts: dict[tuple[Mesh, tuple[int, ...]], bool] = {}
    for site, copies, shape, rows in table.runs:
        if panes.isdisjoint(rows):
            continue
        if (shape.mesh, rows) not in verdicts:
            linear = prims.linears(site.node)[-1] if copies is None else copies.offset[:3, :3]
            slots = [slot for slot, row in enumerate(rows) if row in panes]
            verdicts[shape.mesh, rows] = is_two_faced(shape.mesh, slots, linear * units.meters_per_unit)
        if shape.parts or verdicts[shape.mesh, rows]:  # A shape in several parts is closed.
            advice = "model a pane as one sheet, or give a solid's material the flag single_sided"
            report.add("warning", site.path, f"this glass has two faces, and each is traced as a whole pane; {advice}")


def _loop_ns(stage: Usd.Stage, time_codes: TimeCodes, report: Report) -> int | None:
    """Returns the period with which the animation repeats, or None if the stage does not ask for that."""
    settings = stage.GetRootLayer().customLayerData
    if not settings.get(LOOP_KEY):
        return None
    if not 1e-6 <= time_codes.end_code / time_codes.codes_per_second < 4e9:
        report.add("warning", "", f"{LOOP_KEY} has no effect without a positive endTimeCode, which sets the period")
        return None
    return int(time_codes.to_ns(time_codes.end_code))
