"""Reports what a stage authors in the hope of changing a reading, and which has no such effect."""

from functools import lru_cache

from pxr import Usd

from wpm_ros.scene.data import Scene, SensorPatterns
from wpm_ros.usd.prims.inheritance import Expansion
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage.report import Report
from wpm_ros.usd.stage.time_codes import LOOP_KEY
from wpm_ros.usd.stage.values import is_transformable, value_of

_MESH_ATTRIBUTES = frozenset(("points", "faceVertexIndices"))
_SHAPE_TYPES = ("Mesh", "Cube", "Sphere", "Cylinder", "Cone", "Capsule", "Plane", "PointInstancer")
_USED_LIGHTS = ("SphereLight", "DiskLight", "RectLight", "CylinderLight", "DistantLight")
_UNUSED_LIGHT_INPUTS = ("inputs:enableColorTemperature", "inputs:shaping:ies:file", "inputs:texture:file")
_MEANT_TYPES = {name.lower(): name for name in _SHAPE_TYPES}


def report_ignored(stage: Usd.Stage, prims: Expansion, patterns: SensorPatterns, report: Report) -> None:
    """Reports the prims, attributes and metadata that are read past."""
    entries = dict.fromkeys(prims.entries)
    for entry in entries:
        _report_missing_geometry(entry, report)
        _report_attributes(entry, report)
        if entry.prim.HasVariantSets():
            _report_variants(entry, report)
    _report_proxies_alone(prims, report)

    cameras = [site.entry for site in prims.with_settings if site.entry.type_name == "Camera"]
    if any(patterns.mount_schema.match(schema) for camera in cameras for schema in camera.schemas):
        for entry in entries:
            _report_light(entry, report)

    root = stage.GetRootLayer()
    if LOOP_KEY not in root.customLayerData:
        for layer in stage.GetLayerStack(includeSessionLayers=False):
            if layer.customLayerData.get(LOOP_KEY):
                message = f"{LOOP_KEY} has no effect in the sublayer {layer.realPath}; put it in the root layer"
                report.add("warning", "", message)


def _report_light(entry: PrimEntry, report: Report) -> None:
    """Reports what a colour camera does not take from a light."""
    if not entry.type_name.removesuffix("_1").endswith("Light"):
        return
    if entry.type_name not in _USED_LIGHTS:
        report.add("note", entry.path, f"a {entry.type_name} is not used: a colour camera has a sky of its own")
        return
    names = [name for name in sorted(entry.properties) if name.startswith(("inputs:", "visibility"))]
    if animated := [name for name in names if entry.prim.GetAttribute(name).ValueMightBeTimeVarying()]:
        report.add("warning", entry.path, f"cameras take {', '.join(animated)} at time zero, and not as animated")
    if unused := [name for name in _UNUSED_LIGHT_INPUTS if name in names and value_of(entry.prim, name)]:
        report.add("note", entry.path, f"cameras do not follow {', '.join(unused)}")


def report_start_time(stage: Usd.Stage, scene: Scene, report: Report) -> None:
    """Reports a startTimeCode other than zero, if anything in the scene is animated."""
    start = stage.GetStartTimeCode()
    deforms = any(mesh.deformation for mesh in scene.meshes)
    if not start or not (scene.hierarchy.animations or scene.instances.visibility or deforms):
        return
    seconds = start / stage.GetTimeCodesPerSecond()
    effect = f"starts {seconds:.4g} s late" if start > 0 else f"loses its first {-seconds:.4g} s"
    message = (
        f"startTimeCode is {start:.15g}, but time zero is time code zero, so the animation {effect}; "
        f"to start with it, list the file as a sublayer with (offset = {-start:.15g})"
    )
    # Blender and Maya number their frames from one.
    report.add("note" if start == 1 else "warning", "", message)


def _report_missing_geometry(entry: PrimEntry, report: Report) -> None:
    """Reports a prim that is not a gprim, though it is meant to give geometry."""
    if entry.is_gprim or entry.has_settings:
        return
    type_name = entry.type_name
    meant = _MEANT_TYPES.get(type_name.lower(), type_name)
    if meant == type_name and entry.properties >= _MESH_ATTRIBUTES:
        meant = "Mesh"
    if meant != type_name:
        report.add("error", entry.path, f"not traced, since its type is {type_name or 'missing'}; make it {meant}")
    elif type_name.endswith("GenerativeProcedural"):
        report.add("warning", entry.path, "a procedural's geometry is not generated; bake it to meshes")


def _report_attributes(entry: PrimEntry, report: Report) -> None:
    prim, properties = entry.prim, entry.properties
    if _has_ops_without_order(properties) and is_transformable(entry.type_name):
        report.add("warning", entry.path, "its xformOp attributes do not move it, since it has no xformOpOrder")
    if "renderVisibility" in properties and value_of(prim, "renderVisibility") == "invisible":
        report.add("warning", entry.path, "renderVisibility does not hide it from the sensors; use visibility")
    if "model:drawMode" in properties and value_of(prim, "model:drawMode") in ("origin", "bounds", "cards"):
        report.add("note", entry.path, "model:drawMode is not used: the model's own geometry is traced, if it has any")
    if entry.type_name == "OmniGraph":
        report.add("note", entry.path, "an OmniGraph is not run, so it moves and publishes nothing")


@lru_cache(maxsize=4096)
def _has_ops_without_order(properties: frozenset[str]) -> bool:
    return "xformOpOrder" not in properties and any(name.startswith("xformOp:") for name in properties)


def _report_variants(entry: PrimEntry, report: Report) -> None:
    """Reports the variant sets that add nothing, which USD passes over without a word."""
    variant_sets = entry.prim.GetVariantSets()
    for name in variant_sets.GetNames():
        variant_set = variant_sets.GetVariantSet(name)
        selection, choices = variant_set.GetVariantSelection(), variant_set.GetVariantNames()
        if choices and selection not in choices:
            state = f"has no variant {selection!r}" if selection else "has no selection"
            message = f"the variant set {name} {state}, so it adds nothing; choose one of {', '.join(choices)}"
            report.add("warning" if selection else "note", entry.path, message)


def _report_proxies_alone(prims: Expansion, report: Report) -> None:
    """Warns of proxy geometry whose model has nothing else to trace, so that the sensors do not see it at all."""
    if not prims.proxies:
        return
    with_geometry: set[int] = set()
    for site in (*prims.gprims, *prims.instancers):
        node = site.node
        while node >= 0 and node not in with_geometry:
            with_geometry.add(node)
            node = prims.parents[node]
    for site in prims.proxies:
        model = prims.parents[site.node]
        while model >= 0 and not prims.entries[model].prim.IsComponent():
            model = prims.parents[model]
        if not with_geometry or (model >= 0 and model not in with_geometry):
            message = "the sensors see nothing of this model, since all its geometry has the purpose proxy"
            report.add("warning", prims.paths[model] if model >= 0 else site.path, message)
