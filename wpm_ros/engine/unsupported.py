"""Reports the sensors of a scene that are not run, and the settings and requests for output that have no effect."""

from collections.abc import Iterator

from wpm_ros.core.suggest import fold, suggest
from wpm_ros.scene.data import PrimData, Problem, Scene
from wpm_ros.sensors.base.products import Products
from wpm_ros.sensors.kinds import SENSOR_PATTERNS, SOURCE_NAMES
from wpm_ros.sensors.vehicle.flight_config import VehicleSettings

_LIDAR_ADVICE = "put a lidar preset such as velodyne_vlp16 or sick_microscan3 in its place, with a rig file"
_RADAR_ADVICE = "an OmniGeneralSensor traces the raw paths of radio waves"
_ULTRASONIC_ADVICE = "use an OmniAcoustic or an ultrasonic preset"

_FOREIGN_TYPES = {
    "OmniRadar": ("a radar", _RADAR_ADVICE),
    "OmniIDS": ("an idealized depth sensor", _LIDAR_ADVICE),
    "OmniUltrasonic": ("an Isaac Sim ultrasonic sensor", _ULTRASONIC_ADVICE),
    "UltrasonicArray": ("a PhysX ultrasonic array", _ULTRASONIC_ADVICE),
    "Lidar": ("a PhysX lidar", _LIDAR_ADVICE),
    "Generic": ("a PhysX range sensor", _LIDAR_ADVICE),
    "IsaacLightBeamSensor": ("a PhysX light beam", _LIDAR_ADVICE),
    "IsaacRaycastSensor": ("an Isaac Sim ray sensor", _LIDAR_ADVICE),
    "IsaacContactSensor": ("an Isaac Sim contact sensor", "a solid base reports its own collisions"),
}
_CAMERA_BASED = {
    "lidar": ("a camera-based lidar", _LIDAR_ADVICE),
    "radar": ("a camera-based radar", _RADAR_ADVICE),
    "ids": ("a camera-based depth sensor", _LIDAR_ADVICE),
    "ultrasonic": ("a camera-based ultrasonic sensor", _ULTRASONIC_ADVICE),
}
_PLAIN_CAMERA: dict[str, tuple[object, ...]] = {
    "cameraProjectionType": ("", "pinhole"),
    "physicalDistortionModel": ("",),
    "fStop": (0,),
    "exposure": (0,),
    "shutter:open": (0,),
    "shutter:close": (0,),
    "clippingPlanes": ([],),
}
"""Attributes that a camera does not follow, each with the values that ask for nothing."""
_READ_ON_ANY_PRIM = (
    VehicleSettings.usd_prefix,
    "wpm:weather:",
    "wpm:cloud:",
    "wpm:body:",
    "wpm:robot:",
    "wpm:joint:",
    "wpm:frame_id",
    "wpm:free_mount",
    "wpm:world_axes",
)


def unsupported_problems(scene: Scene, running: set[str]) -> Iterator[Problem]:
    """Yields what the scene asks for and does not get. `running` holds the prims on which a sensor was found."""
    for prim in scene.prims.values():
        if prim.path in running and prim.type_name == "Camera":
            yield from _camera_problems(scene, prim)
        if prim.path in running or prim.type_name in SOURCE_NAMES:
            continue
        if foreign := _FOREIGN_TYPES.get(prim.type_name) or _camera_based(prim):
            description, advice = foreign
            yield Problem("warning", prim.path, f"is {description}, which is not run; {advice}", prim.layer)
        elif _looks_like_a_sensor(prim):
            message = (
                f"is not run: its type is {prim.type_name or 'missing'}{suggest(prim.type_name, SOURCE_NAMES)}, "
                f"and a sensor's is one of {', '.join(SOURCE_NAMES)}"
            )
            yield Problem("error", prim.path, message, prim.layer)
        elif not any(map(SENSOR_PATTERNS.mount_schema.match, prim.schemas)):
            yield from _idle_prim_problems(scene, prim)
    yield from _product_problems(scene)


def _camera_problems(scene: Scene, prim: PrimData) -> Iterator[Problem]:
    """Yields what is asked of a running camera, and is not in its pictures."""
    if not any(schema.startswith("Nexus") for schema in prim.schemas):
        return  # It is only a tile of another kind of sensor.
    asked = [name for name, plain in _PLAIN_CAMERA.items() if prim.attributes.get(name, plain[0]) not in plain]
    if asked:
        message = f"the camera does not follow {', '.join(asked)}: it has a sharp OpenCV lens and an instant shutter"
        yield Problem("warning", prim.path, message, prim.layer)
    size = (prim.attributes.get("nexus:width"), prim.attributes.get("nexus:height"))
    for product in scene.products:
        if prim.path in product.sensors and product.resolution not in ((), size):
            message = f"resolution has no effect: nexus:width and nexus:height of {prim.path} set its size"
            yield Problem("warning", product.path, message)


def _idle_prim_problems(scene: Scene, prim: PrimData) -> Iterator[Problem]:
    """Yields the signs that a prim which is no sensor was meant to be one, or to set something."""
    # Isaac Sim saves a product for each viewport, whose cameras are its own.
    if prim.type_name == "Camera" and not prim.path.startswith("/OmniverseKit_"):
        products = [product.path for product in scene.products if prim.path in product.sensors]
        if products:
            message = (
                f'is not run, although {products[0]} asks for its pictures; add "NexusCameraAPI" to its apiSchemas'
            )
            yield Problem("warning", prim.path, message, prim.layer)
    if prim.type_name != "Material":
        names = [name for name in prim.attributes if name.startswith("wpm:") and not name.startswith(_READ_ON_ANY_PRIM)]
        if names:
            message = f"only a sensor or a Material reads {', '.join(names)}, and this prim is neither"
            yield Problem("warning", prim.path, message, prim.layer)


def _camera_based(prim: PrimData) -> tuple[str, str] | None:
    """Returns the description and the advice for a sensor that older Isaac Sim releases model as a camera."""
    for kind, found in _CAMERA_BASED.items():
        if any(fold(schema).startswith(f"isaacrtx{kind}") for schema in prim.schemas):
            return found
    return _CAMERA_BASED.get(fold(prim.attributes.get("cameraSensorType")))


def _looks_like_a_sensor(prim: PrimData) -> bool:
    return prim.type_name != "Camera" and (
        fold(prim.type_name) in map(fold, SOURCE_NAMES)
        or any(schema.startswith("OmniSensor") for schema in prim.schemas)
        or any(name.startswith("omni:sensor:") for name in prim.attributes)
    )


def _product_problems(scene: Scene) -> Iterator[Problem]:
    """Yields the faults of the RenderProducts that concern our sensors."""
    all_products = Products(scene, SOURCE_NAMES)
    tilings: dict[str, dict[tuple[str, ...], str]] = {}
    for product in scene.products:
        tiles = all_products.tiles(product)
        ours = [path for path in product.sensors if path in scene.prims and scene.prims[path].type_name in SOURCE_NAMES]
        asked = {fold(variable.source_name) for variable in product.variables}
        # Isaac Sim saves products for its viewport cameras, which are not in the file.
        if not ours and asked.isdisjoint(map(fold, SOURCE_NAMES.values())):
            continue
        for path in dict.fromkeys(product.sensors):
            if path not in scene.hierarchy.nodes:
                yield Problem("error", product.path, f"camera: there is no prim {path}{suggest(path, scene.prims)}")
            elif path in ours and path not in tiles:
                yield Problem("warning", product.path, f"camera: {path} runs alone, since the first is of another type")
        if not tiles:
            continue
        tilings.setdefault(tiles[0], {}).setdefault(tiles, product.path)
        source_name = SOURCE_NAMES[scene.prims[tiles[0]].type_name]
        for variable in product.variables:
            if fold(variable.source_name) != fold(source_name):
                message = f"has no effect: sourceName is {variable.source_name!r}, and {tiles[0]} gives {source_name!r}"
                yield Problem("warning", variable.path, message)
    for path, products in tilings.items():
        if len(products) > 1:
            message = (
                f"{' and '.join(products.values())} list different tiles for it; "
                f"those of {products[max(products, key=len)]} are used, and other prims run alone"
            )
            yield Problem("warning", path, message, scene.prims[path].layer)
