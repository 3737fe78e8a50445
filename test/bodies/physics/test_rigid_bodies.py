"""UsdPhysics rigid bodies, colliders, masses and gravity."""

import math

import numpy as np
import pytest

from solid_worlds import BASE, SQUARE, base, box, floor, place, sheet, simulate, wall, write_world
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load

CRATE = "/World/crate"
LOOSE = ("PhysicsRigidBodyAPI", "PhysicsCollisionAPI", "PhysicsMassAPI")
THROWN = "vector3f physics:velocity = (4, 0, 0)"
BYSTANDER = floor(100, 110, name="pad") + base((105, 0, 0))


def crate(xyz, turn=(0, 0, 0), more=""):
    return box("crate", xyz, (0.4, 0.4, 0.2), turn, more, LOOSE)


def test_a_body_falls_only_with_physics_on(tmp_path):
    still = simulate(tmp_path, BYSTANDER, crate((0, 0, 0)))
    still.step(1)
    assert still.pose(CRATE)[0][2] == 0
    sim = simulate(tmp_path, BYSTANDER, crate((0, 0, 0)), physics=True)
    sim.step(1)
    substeps = 400
    assert sim.pose(CRATE)[0][2] == pytest.approx(-4.905 * (1 + 1 / substeps), abs=1e-3)


def test_a_sheet_stops_a_fall_at_40_metres_a_second(tmp_path):
    sim = simulate(tmp_path, BYSTANDER, floor(), crate((0, 0, 40**2 / (2 * 9.81))), physics=True)
    sim.step(7)
    assert 0.09 < sim.pose(CRATE)[0][2] < 0.21
    assert sim.contacts == []


@pytest.mark.parametrize(("degrees", "acceleration"), [(25, 0), (35, 1.6088)])
def test_a_box_slides_as_its_friction_says(tmp_path, degrees, acceleration):
    normal = np.array([math.sin(math.radians(degrees)), 0, math.cos(math.radians(degrees))])
    slope = box("slope", (-0.5 * normal).tolist(), (20, 4, 1), (0, degrees, 0))
    sim = simulate(tmp_path, BYSTANDER, slope, crate((0.1 * normal).tolist(), (0, degrees, 0)), physics=True)
    places = []
    for _ in range(3):
        sim.step(0.7)
        places.append(sim.pose(CRATE)[0])
    assert np.linalg.norm(np.diff(places, 2, axis=0)) / 0.7**2 == pytest.approx(acceleration, abs=0.01)
    assert acceleration or math.dist(places[0], places[2]) < 1e-3


def watched_crate(folder, *prims):
    """Returns an engine whose crate has its collisions listed, as a drone has."""
    engine = Engine(load(write_world(folder, *prims), physics=True), device="cpu")
    engine.physics.body(CRATE).reports_contacts = True
    engine.reset(0, 0)
    return engine


def test_a_box_whose_collisions_are_listed_slides_across_a_seam_like_any_other(tmp_path):
    normal = np.array([math.sin(math.radians(35)), 0, math.cos(math.radians(35))])
    slope = box("slope", (-0.5 * normal).tolist(), (20, 4, 1), (0, 35, 0))
    engine = watched_crate(tmp_path, slope, crate((0.1 * normal).tolist(), (0, 35, 0)))
    places = []
    for step in (1, 2, 3):
        engine.advance(step * 700_000_000)
        places.append(engine.physics.body(CRATE).state.position)
    assert np.linalg.norm(np.diff(places, 2, axis=0)) / 0.7**2 == pytest.approx(1.6088, abs=0.002)
    assert engine.physics.contacts == []


@pytest.mark.parametrize(
    "obstacle",
    [
        wall(1),
        sheet("wall", (1, -1, 0.1), (3, -1, 0.1), (3, 1, 0.1), (1, 1, 0.1)),
        sheet("wall", (1, 0, 0), (3, 0, 0), (3, 0, 1), (1, 0, 1)),
    ],
    ids=["face on", "shelf edge on", "sheet edge on"],
)
def test_a_sliding_box_is_stopped_by_a_sheet(tmp_path, obstacle):
    engine = watched_crate(tmp_path, floor(), obstacle, crate((0, 0, 0.1), more=THROWN))
    engine.advance(1_500_000_000)
    assert 0.75 < engine.physics.body(CRATE).state.position[0] < 0.801
    (contact,) = engine.physics.contacts
    assert contact.other == "/World/wall"
    assert contact.position[0] == pytest.approx(1, abs=0.005)
    assert contact.closing_speed == pytest.approx(math.sqrt(4**2 - 2 * 0.5 * 9.81 * 0.8), abs=0.06)


def test_a_box_glides_over_floors_that_meet_without_sharing_corners(tmp_path):
    narrow = sheet("narrow", (0.5, -1.1, 0), (5, -1.1, 0), (5, 0.9, 0), (0.5, 0.9, 0))
    engine = watched_crate(tmp_path, floor(to_x=0.5), narrow, crate((0, 0, 0.1), more=THROWN))
    engine.advance(1_500_000_000)
    assert engine.physics.body(CRATE).state.position == pytest.approx((4**2 / 9.81, 0, 0.1), abs=0.01)
    assert engine.physics.contacts == []


def test_a_physics_material_and_a_velocity_set_how_far_a_box_slides(tmp_path):
    ice = """def Material "ice" (prepend apiSchemas = ["PhysicsMaterialAPI"]) {
        float physics:dynamicFriction = 0.1
    }\n"""
    more = "vector3f physics:velocity = (2, 0, 0)\n rel material:binding:physics = </World/ice>"
    slider = box("crate", (0, 0, 0.1), (0.4, 0.4, 0.2), more=more, schemas=(*LOOSE, "MaterialBindingAPI"))
    sim = simulate(tmp_path, BYSTANDER, floor(), ice, slider, physics=True)
    sim.step(2)
    assert sim.pose(CRATE)[0][0] == pytest.approx(2**2 / (2 * (0.1 + 0.5) / 2 * 9.81), abs=0.01)


@pytest.mark.parametrize(("kg", "reached"), [(2, 1.95), (200, 0.6)])
def test_a_base_pushes_a_light_box_but_not_a_heavy_one(tmp_path, kg, reached):
    load_ = crate((1, 0, 0.1), more=f"float physics:mass = {kg}")
    sim = simulate(tmp_path, floor(), load_, base(shape=SQUARE), physics=True)
    sim.drive(BASE, 0.5, 0)
    sim.step(4)
    assert sim.pose(BASE)[0][0] == pytest.approx(reached, abs=0.02)
    assert sim.pose(CRATE)[0][0] == pytest.approx(reached + 0.4, abs=0.02)
    assert [contact.other for contact in sim.contacts] == [CRATE]


@pytest.mark.parametrize(
    "holder",
    ["bool physics:kinematicEnabled = true", 'def PhysicsFixedJoint "bolt" {\nrel physics:body1 = </World/crate>\n}'],
)
def test_a_held_body_stays(tmp_path, holder):
    sim = simulate(tmp_path, BYSTANDER, crate((0, 0, 1), more=holder), physics=True)
    sim.step(0.5)
    assert sim.pose(CRATE)[0][2] == 1


def test_the_scenes_gravity_moves_bodies_and_is_what_an_imu_feels(tmp_path):
    moon = 'def PhysicsScene "moon" {\n float physics:gravityMagnitude = 1.62\n}\n'
    sim = simulate(tmp_path, moon, BYSTANDER, crate((0, 0, 0)), physics=True)
    assert sim.step(1)[-1]["linear_acceleration"] == pytest.approx((0, 0, 1.62), abs=1e-3)
    assert sim.pose(CRATE)[0][2] == pytest.approx(-0.81, abs=3e-3)


def test_a_models_colliders_stand_in_for_what_sensors_see(tmp_path):
    hidden = wall(2, name="collider", more='uniform token purpose = "guide"', schemas=["PhysicsCollisionAPI"])
    model = f'def Xform "shelf" (kind = "component") {{\n{wall(1)}{hidden}}}\n'
    curtain = wall(0.5, name="curtain", more="bool physics:collisionEnabled = false", schemas=["PhysicsCollisionAPI"])
    sim = simulate(tmp_path, floor(), model, curtain, base())
    sim.drive(BASE, 1, 0)
    sim.step(3)
    assert sim.pose(BASE)[0] == pytest.approx((1.88, 0, 0), abs=2e-3)
    assert [contact.other for contact in sim.contacts] == ["/World/shelf/collider"]


def test_a_solid_base_with_no_height_has_the_shape_of_its_colliders(tmp_path):
    nose = box("nose", (0.2, 0, 0.1), (0.6, 0.3, 0.2), more='token visibility = "invisible"', schemas=LOOSE[1:2])
    flag = box("flag", (0, 0, 1), (3, 0.1, 0.1))
    sim = simulate(tmp_path, floor(), wall(2), base(shape="bool wpm:body:solid = true", more=nose + flag))
    sim.drive(BASE, 0.5, 0)
    sim.step(4)
    assert sim.pose(BASE)[0] == pytest.approx((1.5, 0, 0), abs=5e-3)


def test_forces_act_through_each_tick_on_the_summed_mass(tmp_path):
    weights = "".join(
        f"""def Xform "weight{side + 1}" (prepend apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI"]) {{
            float physics:mass = 1
            float3 physics:diagonalInertia = (0.1, 0.1, 0.1)
            {place((side, 0, 0))}
        }}\n"""
        for side in (-1, 1)
    )
    dumbbell = f'def Xform "crate" (prepend apiSchemas = ["PhysicsRigidBodyAPI"]) {{\n{weights}}}\n'
    engine = Engine(load(write_world(tmp_path, dumbbell), physics=True), device="cpu")
    body = engine.physics.body(CRATE)
    body.forces = lambda state, tick_ns: ((0, 0, 2 * (9.81 + 1)), (0, 0, 2.2))
    engine.physics.use_tick(4_000_000)
    engine.reset(0, 0)
    engine.advance(1_000_000_000)
    assert body.state.velocity == pytest.approx((0, 0, 1), abs=1e-3)
    assert body.state.angular_velocity == pytest.approx((0, 0, 1), abs=1e-3)
    body.forces = lambda state, tick_ns: ((math.nan, 0, 0), (0, 0, 0))
    with pytest.raises(ValueError, match="not finite"):
        engine.advance(2_000_000_000)


def test_spawned_things_stop_a_base_until_they_are_removed(tmp_path):
    sim = simulate(tmp_path, floor(), wall(4), base(shape=SQUARE))
    path = sim.spawn("pallet", "box", (2, 0, 0.25), size=(1, 1, 0.5))
    assert sim.clearance(BASE) == pytest.approx(1.3, abs=1e-4)
    sim.drive(BASE, 1, 0)
    sim.step(2)
    assert sim.pose(BASE)[0][0] == pytest.approx(1.3, abs=0.01)
    sim.remove("pallet")
    sim.remove("/World/wall")
    sim.step(4)
    assert sim.pose(BASE)[0][0] > 5
    assert [contact.other for contact in sim.contacts] == [path]


def test_a_person_walks_into_a_base(tmp_path):
    sim = simulate(tmp_path, floor(), base())
    person = sim.spawn("walker", "person", (0, -2, 0))
    sim.move_along(person, [(0, 0, 0)], speed=1.4)
    sim.step(2)
    assert sim.contacts[0].other == person
    assert 1 < sim.contacts[0].time_ns / 1e9 < 2 / 1.4


def test_a_dynamic_ball_is_spawned_falls_and_is_gone_after_a_reset(tmp_path):
    sim = simulate(tmp_path, floor(), base(), physics=True)
    sim.step(0.105)
    sim.spawn("ball", "sphere", (2, 0, 1), size=0.4, dynamic=True)
    sim.step(2)
    assert sim.pose("ball")[0] == pytest.approx((2, 0, 0.2), abs=2e-3)
    assert sim.clearance(BASE) == pytest.approx(2 - 0.12 - 0.2, abs=0.01)
    sim.reset()
    assert sim.clearance(BASE) == math.inf
