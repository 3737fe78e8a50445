"""Reads the prims that define sensors or ask for their output, as plain data."""

from pxr import Gf, Sdf, Usd, UsdGeom, Vt

from wpm_ros.scene.data import PrimData, Product, RenderVar, SensorPatterns
from wpm_ros.usd.prims.inheritance import Site
from wpm_ros.usd.prims.prim_tree import SENSOR_PREFIXES
from wpm_ros.usd.stage.report import Report, defining_layer
from wpm_ros.usd.stage.values import names_in, to_python, value_of

_OPTICS = frozenset(
    ("focalLength", "horizontalAperture", "horizontalApertureOffset", "verticalApertureOffset", "clippingRange")
)


def read_prims(stage: Usd.Stage, sites: list[Site], patterns: SensorPatterns, report: Report) -> dict[str, PrimData]:
    """Reads what is authored on the prims at `sites` and on their ancestors, by path."""
    prims = {}
    for site in sites:
        if site.inherited.in_instancer and patterns.sensor_type.search(site.entry.type_name):
            report.add("warning", site.path, "a PointInstancer does not copy sensors; this one runs once, where it is")
        for prefix in Sdf.Path(site.path).GetPrefixes():
            if str(prefix) not in prims:
                prims[str(prefix)] = _read_prim(stage.GetPrimAtPath(prefix), patterns, report)
    return prims


def _read_prim(prim: Usd.Prim, patterns: SensorPatterns, report: Report) -> PrimData:
    schemas = tuple(prim.GetPrimTypeInfo().GetAppliedAPISchemas())
    is_sensor = any(map(patterns.mount_schema.match, schemas))
    attributes, types = {}, {}
    has_bulk_arrays = prim.IsA(UsdGeom.PointBased) or prim.IsA(UsdGeom.PointInstancer)
    for attribute in prim.GetAuthoredAttributes():
        name = attribute.GetName()
        is_setting = name.startswith(SENSOR_PREFIXES)
        if not attribute.HasAuthoredValue() or (has_bulk_arrays and attribute.GetTypeName().isArray and not is_setting):
            continue
        if (value := attribute.Get(0.0)) is None:
            continue
        attributes[name] = to_python(value, attribute)
        specs = attribute.GetPropertyStack(0.0)
        types[name] = str(next((spec for spec in specs if spec.HasDefaultValue()), specs[0]).typeName)
        if (is_setting or (is_sensor and name in _OPTICS)) and attribute.ValueMightBeTimeVarying():
            report.add("warning", prim.GetPath(), f"{name} is animated, but only its value at time zero is used")
    relationships = {each.GetName(): _targets(each) for each in prim.GetAuthoredRelationships()}
    return PrimData(
        str(prim.GetPath()), prim.GetTypeName(), schemas, attributes, types, relationships, defining_layer(prim)
    )


def _targets(relationship: Usd.Relationship) -> tuple[str, ...]:
    return tuple(map(str, relationship.GetForwardedTargets())) if relationship else ()


def read_product(prim: Usd.Prim, report: Report) -> Product:
    """Reads a RenderProduct, with its sensors and its active RenderVars."""
    stage, path = prim.GetStage(), str(prim.GetPath())
    sensors = _targets(prim.GetRelationship("camera"))
    variables = []
    for target in _targets(prim.GetRelationship("orderedVars")):
        variable = stage.GetPrimAtPath(target)
        if not variable:
            report.add("warning", path, f"orderedVars names {target}, which does not exist")
        elif variable.IsActive():
            if isinstance(value_of(variable, "channels"), str | Vt.StringArray):
                report.add("note", target, "channels is read here, but other runtimes need it to be a token[]")
            channels = tuple(names_in(variable.GetAttribute("channels")))
            variables.append(RenderVar(target, str(value_of(variable, "sourceName") or ""), channels))
    resolution = prim.GetAttribute("resolution")
    size = resolution.Get(0.0) if resolution.HasAuthoredValue() else None
    return Product(path, sensors, tuple(variables), tuple(size) if isinstance(size, Gf.Vec2i) else ())
