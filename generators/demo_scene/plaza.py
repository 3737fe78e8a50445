"""A town square: a fountain in the middle, houses on three sides, and a road along the side at negative y."""

from pxr import Usd

from generators.demo_scene import models, motion
from generators.demo_scene.builder import Builder

_MATERIALS = {
    "Paving": ("concrete", (0.42, 0.39, 0.34), 16),
    "Asphalt": ("asphalt", (0.06, 0.06, 0.07), 19),
    "RoadPaint": ("concrete paint", (0.85, 0.85, 0.8), 15),
    "Brick": ("brick", (0.45, 0.13, 0.07), 14),
    "Ochre": ("concrete paint", (0.75, 0.5, 0.17), 13),
    "Plaster": ("concrete paint", (0.78, 0.74, 0.65), 12),
    "Teal": ("concrete paint", (0.13, 0.4, 0.42), 13),
    "Stone": ("marble", (0.62, 0.6, 0.56), 12),
    "Window": ("one_way_mirror", (0.04, 0.08, 0.14), 20),
    "Glass": ("clear_glass none visually_transparent", (0.6, 0.8, 0.85), 11),
    "Water": ("water", (0.05, 0.25, 0.45), 7),
    "Grass": ("leaf_grass", (0.1, 0.28, 0.04), 9),
    "Leaves": ("leaf_grass", (0.08, 0.3, 0.05), 10),
    "Bark": ("bark", (0.14, 0.08, 0.04), 12),
    "Wood": ("wood", (0.42, 0.22, 0.08), 14),
    "Steel": ("steel paint", (0.05, 0.06, 0.07), 10),
    "Awning": ("fabric", (0.7, 0.06, 0.05), 15),
    "Lamp": ("plastic", (0.95, 0.9, 0.7), 40),
    "SignRed": ("aluminum none retroreflective", (0.8, 0.02, 0.02), 9),
    "SignWhite": ("aluminum none retroreflective", (0.9, 0.9, 0.9), 9),
    "Tyre": ("rubber", (0.02, 0.02, 0.02), 30),
    "Yellow": ("steel paint_clearcoat", (0.85, 0.58, 0.02), 21),
    "Blue": ("steel paint_clearcoat", (0.03, 0.15, 0.55), 17),
    "Grille": ("steel paint", (0.03, 0.03, 0.03), 45),
    "Skin": ("skin", (0.62, 0.38, 0.26), 34),
    "Coat": ("fabric", (0.85, 0.22, 0.03), 27),
    "Denim": ("fabric", (0.03, 0.06, 0.18), 29),
}
"""Name to non-visual labels, linear colour and degrees Celsius."""


def build(scene: Builder) -> None:
    for name, material in _MATERIALS.items():
        scene.material(name, *material)
    _ground(scene)
    _houses(scene)
    _cafe(scene, scene.group(scene.world, "Cafe", "building", (17, 0, -90)))
    _fountain(scene, scene.group(scene.world, "Fountain", "fountain"))
    _shelter(scene, scene.group(scene.world, "BusShelter", "shelter", (8.5, -9.3, 0)))
    _furniture(scene)
    _traffic(scene)


def _ground(scene: Builder) -> None:
    def patch(xs: tuple[float, float], ys: tuple[float, float], z: float = 0) -> list[tuple[float, float, float]]:
        return [(xs[0], ys[0], z), (xs[1], ys[0], z), (xs[1], ys[1], z), (xs[0], ys[1], z)]

    pavement = scene.group(scene.world, "Pavement", "pavement")
    scene.sheets(pavement, "Paving", patch((-120, 120), (-11, 40)), patch((-120, 120), (-40, -17)))
    road = scene.group(scene.world, "Road", "road")
    scene.sheets(road, "Asphalt", patch((-120, 120), (-17, -11)))
    dashes = [patch((x, x + 2), (-14.1, -13.9), 0.004) for x in range(-42, 42, 5) if not -4 < x < 3]
    crossing = [patch((-1.5, 1.5), (y / 2, y / 2 + 0.5), 0.004) for y in range(-33, -22, 2)]
    scene.sheets(road, "RoadPaint", *dashes, *crossing)


def _houses(scene: Builder) -> None:
    houses = scene.group(scene.world, "Houses")
    for material, at, width, floors in (
        *(("Brick", (-13, 12, 0), 10, 3), ("Plaster", (-3, 13, 0), 10, 2), ("Ochre", (10, 12, 0), 12, 3)),
        *(("Teal", (-19, 4, 90), 12, 2), ("Ochre", (-20, -5.5, 90), 7, 3), ("Brick", (26, 3, -90), 20, 4)),
        *(("Plaster", (-13, -20, 180), 14, 2), ("Brick", (2, -21, 180), 12, 2), ("Teal", (16, -20, 180), 14, 3)),
        *(("Ochre", (31, -20, 180), 14, 2), ("Plaster", (46, -14, -90), 9, 3)),
    ):
        models.house(scene, scene.group(houses, "House", "building", at), material, width, floors)


def _cafe(scene: Builder, cafe: Usd.Prim) -> None:
    """A glass front, with tables that the lidar finds through it."""
    walls = [((-7, -6.7), (0, 6), (0, 3.2)), ((6.7, 7), (0, 6), (0, 3.2)), ((-6.7, 6.7), (5.7, 6), (0, 3.2))]
    scene.boxes(cafe, "Plaster", *walls, ((-7.2, 7.2), (-0.2, 6.2), (3.2, 3.9)))
    scene.boxes(cafe, "Steel", *(((x - 0.05, x + 0.05), (-0.05, 0.05), (0, 3.2)) for x in (-4, -1.3, 1.3, 4)))
    scene.sheets(cafe, "Glass", models.upright((-6.7, 0), (6.7, 0), (0, 3.2)))
    scene.sheets(cafe, "Awning", [(-7, -1.8, 2.6), (7, -1.8, 2.6), (7, -0.2, 3.3), (-7, -0.2, 3.3)])
    table = models.table(scene)
    for x, y in ((-5, 2), (-2, 3), (1, 2), (4.5, 2.5), (-4, -2), (0, -2.2), (4.5, -2)):
        scene.copy(cafe, table, "table", (x, y, 0))


def _fountain(scene: Builder, fountain: Usd.Prim) -> None:
    for material, radius, (bottom, top) in (
        *(("Stone", 2.4, (0, 0.5)), ("Water", 2.1, (0.5, 0.51)), ("Stone", 0.3, (0.5, 1.6))),
        *(("Stone", 1.0, (1.6, 1.75)), ("Stone", 0.14, (1.75, 2.5))),
    ):
        scene.shape(
            fountain, "Cylinder", material, (0, 0, (bottom + top) / 2), radius=radius, height=round(top - bottom, 3)
        )
    scene.shape(fountain, "Sphere", "Stone", (0, 0, 2.7), radius=0.3)


def _shelter(scene: Builder, shelter: Usd.Prim) -> None:
    posts = [((x - 0.04, x + 0.04), (y - 0.04, y + 0.04), (0, 2.4)) for x in (-2, 2) for y in (-0.7, 0.7)]
    scene.boxes(shelter, "Steel", *posts, ((-2.2, 2.2), (-0.9, 0.9), (2.4, 2.5)))
    corners = ((-2, -0.7), (-2, 0.7), (2, 0.7), (2, -0.7))
    scene.sheets(shelter, "Glass", *(models.upright(*corners[side : side + 2], (0.15, 2.3)) for side in range(3)))
    scene.boxes(shelter, "Wood", ((-1.4, 1.4), (0.15, 0.55), (0.42, 0.48)))


def _furniture(scene: Builder) -> None:
    street = scene.group(scene.world, "Street")
    for x in (-5.6, 5.6):
        planter = scene.group(street, "Planter", "vegetation", (x, 0, 0))
        scene.boxes(planter, "Brick", ((-1.6, 1.6), (-1.6, 1.6), (0, 0.45)))
        scene.boxes(planter, "Grass", ((-1.45, 1.45), (-1.45, 1.45), (0.45, 0.52)))
    trees = [
        (-5.6, 0),
        (5.6, 0),
        (-14.5, 8),
        (-5, 9.5),
        (4, 9.5),
        (14, 8.5),
        (-14, -9),
        (15, -9.3),
        (-7, -18.3),
        (9, -18.3),
    ]
    lamps = [(-9, -10, 0), (3, -10, 0), (-13.5, 0, 0), (-0.5, 9, 0), (9.5, 8, 0), (22, -10, 0)]
    bollards = [(x, -10.6, 0) for x in (-12, -10.5, -7.5, -6, -4.5, -3, 4.5, 12, 13.5)]
    beside_the_route = [(-6.2, -6.2, 0), (3.2, -7.1, 0), (4.7, -6.8, 0), (6.2, -6.4, 0)]
    for model, label, places in (
        (models.tree(scene), "vegetation", [(x, y, 47 * turn) for turn, (x, y) in enumerate(trees)]),
        (models.lamp(scene), "pole", lamps),
        (models.bollard(scene), "bollard", [*bollards, *beside_the_route]),
        (models.bench(scene), "bench", [(0, -3.6, 180), (0, 3.6, 0), (-9, 8.5, 180), (-5.5, -8.5, 0)]),
    ):
        for at in places:
            scene.copy(street, model, label, at)

    sign = scene.group(street, "NoEntrySign", "traffic_sign", (10.6, -5.6, 0))
    scene.shape(sign, "Cylinder", "Steel", (0.05, 0, 1.2), radius=0.035, height=2.4)
    scene.shape(sign, "Cylinder", "SignRed", (0, 0, 2.1), radius=0.45, height=0.02, axis="X")
    scene.boxes(sign, "SignWhite", ((-0.02, -0.01), (-0.33, 0.33), (2.02, 2.18)))


def _traffic(scene: Builder) -> None:
    traffic = scene.group(scene.world, "Traffic")
    car, person = models.car(scene), models.person(scene)
    for at in ((-10, -16, 180), (19.5, -16, 180)):
        scene.copy(traffic, car, "car", at)
    # It starts and ends out of sight, so that its jump back is not seen.
    van_keys = {0: (-34, -12.6, 0), motion.LOOP_S / 2: (110, -12.6, 0)}
    scene.animate(scene.copy(traffic, models.van(scene), "van"), van_keys)

    scene.copy(traffic, person, "person", (9.3, -9.5, -90))
    for centre, radii, laps, phase in (((0, 0), (9, 4.5), -1, 0.04), ((0, 0), (13, 7.9), 1, 0.72)):
        scene.animate(scene.copy(traffic, person, "person"), motion.stroll(centre, radii, laps, phase))
