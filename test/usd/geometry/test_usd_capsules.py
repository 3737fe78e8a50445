"""Capsules are right whether they have a mesh of their own or are built from shared parts."""

import numpy as np
import pytest

from casting import Caster, unit
from flattening import load, names, ops, placed, stage_of

CROWD = "".join(
    f'def Capsule "Other{row}" {{\ndouble height = {7 + row}\n{ops(translate=(0, 1000, 0))}}}\n' for row in range(16)
)
"""These capsules stand far away, and take all the meshes that are given to whole capsules."""

SIZES = [(0.5, 0.5, 3), (0.5, 0.5, 0.001), (0.5, 0.5, 0), (1, 0.4, 2), (0.1, 1, 0.95), (1, 0, 3), (0.2, 1, 0.5)]


def capsule(bottom, top, height, axis="Z", more=""):
    return f"""def Capsule_1 "C" {{
        double radiusBottom = {bottom}
        double radiusTop = {top}
        double height = {height}
        token axis = "{axis}"
        {more}
    }}\n"""


def signed_distances(points, bottom, top, height, axis):
    """Returns the distance to the true capsule, which is the union of the spheres between its two ends."""
    shares = np.linspace(0, 1, 1001)
    centres = (shares[:, None] - 0.5) * height * np.eye(3)["XYZ".index(axis)]
    return (np.linalg.norm(points[:, None] - centres, axis=2) - (bottom + shares * (top - bottom))).min(1)


@pytest.mark.parametrize("crowd", ["", CROWD], ids=["whole", "parts"])
@pytest.mark.parametrize(("size", "axis"), list(zip(SIZES, "XYZXYZX", strict=True)))
def test_every_ray_stops_at_the_documented_depth_from_outside_and_inside(size, axis, crowd):
    caster = Caster(stage_of(crowd + capsule(*size, axis)), "packets")
    bottom, top, height = size
    centre = (0.5 if top > bottom else -0.5) * height * np.eye(3)["XYZ".index(axis)]
    outwards = unit(np.random.default_rng(0).normal(size=(1500, 3)))
    # From inside, the caps of a tapered capsule show where they overlap its side.
    deepest_inside = 2.5e-3 if crowd and bottom != top else 6.1e-4
    for start_m, directions, deepest in ((6, -outwards, 6.1e-4), (0, outwards, deepest_inside)):
        origins = centre + start_m * outwards
        hits = origins + directions * caster.cast(origins, directions)[:, None]
        depths = -signed_distances(hits, *size, axis) / max(bottom, top)
        assert depths.max() < deepest
        assert depths.min() > -2e-5


def test_no_ray_slips_through_the_seam_between_parts():
    caster = Caster(stage_of(CROWD + capsule(0.05, 0.05, 0.6, more=ops(translate=(40, 0, 0.3)))), "packets")
    rng = np.random.default_rng(0)
    azimuths = rng.uniform(-1, 1, 4000)
    seam = np.stack([40 - 0.05 * np.cos(azimuths), 0.05 * np.sin(azimuths), rng.choice([0, 0.6], 4000)], 1)
    for origin in ((0, 0, 0), (0, 0, 0.6), (0, 1, 9)):
        assert caster.cast(origin, unit(seam - origin)) == pytest.approx(
            np.linalg.norm(seam - origin, axis=1), abs=2e-4
        )


def test_a_capsule_of_parts_has_one_id_and_shifts_no_other():
    caster = Caster(stage_of(CROWD + capsule(1, 1, 4) + f'def Cube "Box" {{{ops(translate=(0, 5, 0))}}}'), "packets")
    origins = [(-9, 0, -2.5), (-9, 0, 0), (-9, 0, 2.5), (-9, 5, 0)]
    caster.cast(origins, np.tile([1.0, 0, 0], (4, 1)))
    assert caster.details["surface"]["instance"].tolist() == [16, 16, 16, 17]
    assert caster.details["surface"]["front_face"].all()
    assert names(caster.scene)[16:] == ["/C", "/Box", "/C", "/C"]


def test_parts_follow_their_point_instances_and_their_visibility():
    scene = load(f"""{CROWD}
    def PointInstancer "Pins" {{
        rel prototypes = </Pins/C>
        int[] protoIndices = [0, 0]
        point3f[] positions = [(10, 0, 0), (20, 0, 0)]
        int64[] invisibleIds.timeSamples = {{0: [], 1: [1],}}
        {capsule(1, 1, 4)}
    }}""")
    assert scene.instances.owners[16:].tolist() == [16, 17] * 3
    for seconds, farthest in ((0, 21), (1, 11)):
        points = placed(scene, seconds).reshape(-1, 3)
        points = points[points[:, 1] < 500]
        assert [*points.min(0), *points.max(0)] == pytest.approx([9, -1, -3, farthest, 1, 3])
