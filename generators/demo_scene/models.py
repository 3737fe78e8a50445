"""The things that stand in the square. Whatever has a front faces +X, except houses and benches, which face -Y."""

from pxr import Usd

from generators.demo_scene.builder import Builder, Span, Vector


def upright(start: Span, end: Span, heights: Span) -> list[Vector]:
    """The corners of a vertical quad between two points on the ground."""
    return [(*start, heights[0]), (*end, heights[0]), (*end, heights[1]), (*start, heights[1])]


def house(scene: Builder, prim: Usd.Prim, material: str, width: float, floors: int) -> None:
    half, height = width / 2, 3 * floors + 0.6
    scene.boxes(prim, material, ((-half, half), (0, 8), (0, height)))
    bays = int(width // 2.4)
    centres = [(bay - (bays - 1) / 2) * 2.4 for bay in range(bays)]
    door = centres[bays // 2]
    windows = [(x, 3 * floor + 1) for x in centres for floor in range(floors) if floor or x != door]
    scene.sheets(prim, "Window", *(upright((x - 0.6, -0.02), (x + 0.6, -0.02), (z, z + 1.5)) for x, z in windows))
    ledges = [((-half, half), (-0.15, 0), (3 * floor + 0.8, 3 * floor + 1)) for floor in range(1, floors)]
    scene.boxes(prim, "Stone", *ledges, ((-half - 0.2, half + 0.2), (-0.4, 8.2), (height, height + 0.3)))
    scene.boxes(prim, "Wood", ((door - 0.6, door + 0.6), (-0.08, 0), (0, 2.3)))


def tree(scene: Builder) -> Usd.Prim:
    prim = scene.prototype("Tree")
    scene.shape(prim, "Cylinder", "Bark", (0, 0, 1.4), radius=0.16, height=2.8)
    for centre, radius in (
        ((0, 0, 3.7), 1.3),
        ((0.9, 0.2, 3.1), 0.85),
        ((-0.6, 0.7, 3.2), 0.9),
        ((-0.4, -0.8, 3), 0.8),
    ):
        scene.shape(prim, "Sphere", "Leaves", centre, radius=radius)
    return prim


def lamp(scene: Builder) -> Usd.Prim:
    prim = scene.prototype("StreetLamp")
    scene.shape(prim, "Cylinder", "Steel", (0, 0, 1.9), radius=0.06, height=3.8)
    scene.shape(prim, "Sphere", "Lamp", (0, 0, 4), radius=0.25)
    return prim


def bollard(scene: Builder) -> Usd.Prim:
    prim = scene.prototype("Bollard")
    scene.shape(prim, "Cylinder", "Steel", (0, 0, 0.45), radius=0.09, height=0.9)
    scene.shape(prim, "Cylinder", "SignWhite", (0, 0, 0.76), radius=0.093, height=0.1)
    return prim


def bench(scene: Builder) -> Usd.Prim:
    prim = scene.prototype("Bench")
    scene.boxes(prim, "Wood", ((-0.9, 0.9), (-0.25, 0.2), (0.42, 0.47)), ((-0.9, 0.9), (0.2, 0.25), (0.55, 0.9)))
    scene.boxes(prim, "Steel", *(((x - 0.03, x + 0.03), (-0.2, 0.25), (0, 0.42)) for x in (-0.7, 0.7)))
    return prim


def table(scene: Builder) -> Usd.Prim:
    prim = scene.prototype("Table")
    scene.shape(prim, "Cylinder", "Wood", (0, 0, 0.74), radius=0.45, height=0.04)
    scene.shape(prim, "Cylinder", "Steel", (0, 0, 0.36), radius=0.04, height=0.72)
    for x in (-0.75, 0.75):
        scene.shape(prim, "Cylinder", "Awning", (x, 0, 0.23), radius=0.18, height=0.46)
    return prim


def car(scene: Builder) -> Usd.Prim:
    prim = scene.prototype("Car")
    scene.boxes(prim, "Blue", ((-2.1, 2.1), (-0.85, 0.85), (0.25, 0.9)), ((-1.4, 0.7), (-0.78, 0.78), (1.38, 1.44)))
    _windows(scene, prim, (-1.4, 0.7), 0.76, (0.9, 1.38))
    _running_gear(scene, prim, 2.1, 0.85)
    return prim


def van(scene: Builder) -> Usd.Prim:
    prim = scene.prototype("Van")
    scene.boxes(
        prim,
        "Yellow",
        ((-2.6, 2.6), (-1, 1), (0.3, 1.25)),
        ((-2.6, 0.9), (-1, 1), (1.25, 2.5)),
        ((0.9, 1.9), (-1, 1), (2.05, 2.12)),
    )
    _windows(scene, prim, (0.91, 1.9), 0.95, (1.25, 2.05))
    _running_gear(scene, prim, 2.6, 1)
    return prim


def person(scene: Builder) -> Usd.Prim:
    """In mid stride."""
    prim = scene.prototype("Person")
    scene.shape(prim, "Sphere", "Skin", (0, 0, 1.65), radius=0.115)
    scene.shape(prim, "Capsule", "Coat", (0, 0, 1.19), radius=0.18, height=0.34)
    for side in (-1, 1):
        scene.shape(
            prim, "Capsule", "Denim", (0.1 * side, 0.09 * side, 0.47), (0, -13 * side, 0), radius=0.08, height=0.8
        )
        scene.shape(
            prim, "Capsule", "Coat", (-0.08 * side, 0.23 * side, 1.16), (0, 16 * side, 0), radius=0.055, height=0.5
        )
    return prim


def _windows(scene: Builder, prim: Usd.Prim, xs: Span, half_width: float, heights: Span) -> None:
    corners = [(xs[0], -half_width), (xs[1], -half_width), (xs[1], half_width), (xs[0], half_width)]
    for side in range(4):
        scene.sheets(prim, "Window", upright(corners[side - 1], corners[side], heights))


def _running_gear(scene: Builder, prim: Usd.Prim, half_length: float, half_width: float) -> None:
    for x in (0.8 - half_length, half_length - 0.8):
        for y in (0.1 - half_width, half_width - 0.1):
            scene.shape(prim, "Cylinder", "Tyre", (x, y, 0.34), radius=0.34, height=0.24, axis="Y")
    scene.boxes(prim, "Grille", ((half_length, half_length + 0.02), (-0.55, 0.55), (0.55, 0.85)))
    plates = [((x - 0.03, x + 0.03), (-0.26, 0.26), (0.38, 0.5)) for x in (-half_length, half_length)]
    scene.boxes(prim, "SignWhite", *plates)
