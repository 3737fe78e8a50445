"""Spawning, removing and moving things, as sensors see it."""

import numpy as np
import pytest
from pxr import UsdGeom

import every_kind
from lidars import CARRIED, add_lidar, as_bytes, flash, ranges, robot_in_room, spinner
from stages import add_box, add_mesh, new_stage
from wpm_ros import SceneError, Simulation
from wpm_ros.engine.controls import Controls
from wpm_ros.engine.scenario import Scenario
from wpm_ros.scene import edits, material_ids
from wpm_ros.tracing.world import tables, world

LABELLED = {"elementsCoordsType": "SPHERICAL", "point_layout": "labels", "includeInvalidPoints": True, "maxReturns": 1}
TEN_RAYS = flash(0, 0, np.arange(10) * 10**7, **LABELLED)
"""A ray along +X every 10 ms."""


def before_a_wall(values=TEN_RAYS, device="cpu", stage=None, height=0):
    stage = stage or new_stage()
    add_box(stage, "/World/Wall", (10.5, 0, 0), (1, 20, 20))
    add_lidar(stage, values, position=(0, 0, height))
    return Simulation(stage, device=device, strict=True)


def next_ranges(simulation, seconds=0.1):
    return np.concatenate([ranges(frame) for frame in simulation.step(seconds)])


def near(values):
    return pytest.approx(np.broadcast_to(values, 10), abs=0.01)


@pytest.mark.parametrize(
    ("source", "size", "half_depth"),
    [("box", None, 0.5), ("box", (0.4, 1, 2), 0.2), ("sphere", 3, 1.5), ("cylinder", (0.6, 2), 0.3)],
)
def test_a_shape_is_placed_by_its_centre(source, size, half_depth):
    simulation = before_a_wall()
    assert simulation.spawn("thing", source, (5, 0, 0), size=size) == "/Spawned/thing"
    assert next_ranges(simulation) == near(5 - half_depth)
    assert simulation.pose("thing")[0] == pytest.approx([5, 0, 0])


def test_each_edit_counts_from_its_own_moment_within_a_scan(device):
    simulation = before_a_wall(device=device)
    assert next_ranges(simulation, 0.115) == near(10)
    simulation.spawn("crate", "box", (5, 0, 0))
    simulation.step(0.02)
    simulation.set_pose("crate", (3, 0, 0))
    simulation.step(0.02)
    simulation.remove("crate")
    simulation.set_pose("/World/Wall", (8.5, 0, 0), teleport=True)
    simulation.step(0.02)
    simulation.remove("/World/Wall")
    assert next_ranges(simulation, 0.025) == near([10, 10, 4.5, 4.5, 2.5, 2.5, 8, 8, 0, 0])
    simulation.reset()
    assert next_ranges(simulation) == near(10)


def test_a_capture_that_is_traced_late_sees_its_own_time(device):
    """Every kind of sensor, whose jobs are run at once in one engine, and after all the edits in another."""
    results = []
    for is_late in (False, True):
        scenario = Scenario(Controls(every_kind.load(device)))
        engine, part = scenario.engine, scenario.parts.make("sphere", 0.4, "mirror", "ball")
        frames, jobs = [], []
        for step, (edit, *arguments) in enumerate(
            [
                (scenario.spawn, "ball", part, (0.6, 0, 1), (0, 0, 0, 1)),
                (scenario.remove, "/World/Pane"),
                (scenario.remove, "ball"),
                (scenario.spawn, "ball", scenario.parts.make("box", 0.2, "wood", None), (2, 0, 1), (0, 0, 0, 1)),
            ]
        ):
            due = engine.advance((step + 1) * 10**8)
            jobs += due
            frames += [] if is_late else [job.run() for job in due]
            edit(*arguments)
        results.append([as_bytes(frame) for frame in frames or (job.run() for job in jobs)])
    assert results[0] == results[1]


def test_every_sensor_sees_a_spawned_box_as_it_sees_an_authored_one(device):
    seen, unseen = every_kind.load(device), every_kind.load(device)
    scenario = Scenario(Controls(seen))
    scenario.remove("/World/Box")
    scenario.spawn("box", scenario.parts.make("box", 2, "steel", None), (3, 0, 1), (0, 0, 0, 1))
    for job, reference in zip(seen.advance(10**8), unseen.advance(10**8), strict=True):
        frame, expected = job.run(), reference.run()
        for name in frame.channels:
            np.testing.assert_allclose(frame[name], expected[name], 1e-5, 1e-9, err_msg=f"{job.sensor.path} {name}")


def test_ids_are_never_reused_and_labels_follow(device, monkeypatch):
    monkeypatch.setattr(tables, "_SPARE_ROWS", 1)
    stage = new_stage()
    add_box(stage, "/World/Hidden", (2, 0, 0), 1)
    simulation = before_a_wall(TEN_RAYS | {"ignore_prims": ["/World/Hidden"]}, device, stage)
    for count, label in enumerate(["crate", "pallet", "crate", "cone"]):
        path = simulation.spawn("thing", "box", (5, 0, 0), material="wood paint", label=label)
        (frame,), names = simulation.step(0.1), simulation.labels()
        assert set(frame["InstanceId"]) == {3 + count} and names["instance"][3 + count] == path
        assert {names["class"][each] for each in frame["ClassId"]} == {label}
        assert set(frame["MaterialId"]) == {material_ids.pack("wood", "paint")} <= names["material"].keys()
        simulation.remove(path)


def test_move_along_keeps_its_speed_round_a_corner_and_stays_at_the_end():
    simulation = before_a_wall()
    simulation.spawn("crate", "box", (5, 0, 0))
    simulation.move_along("crate", [(3, 0, 0), (3, 4, 0)], 2)
    assert next_ranges(simulation) == near(4.5 - 2 * 0.01 * np.arange(10))
    simulation.step(1.4)
    assert simulation.pose("crate")[0] == pytest.approx([3, 1, 0])
    simulation.step(5)
    assert np.concatenate(simulation.pose("crate")) == pytest.approx([3, 4, 0, 0, 0, 0, 1])


def test_a_new_pose_or_path_replaces_the_rest_of_a_path():
    simulation = before_a_wall()
    simulation.move_along("/World/Wall", [(20.5, 0)], 1)
    simulation.step(1)
    simulation.move_along("/World/Wall", [(10.5, 0)], 2)
    simulation.step(3)
    assert next_ranges(simulation) == near(10)
    simulation.move_along("/World/Wall", [(20.5, 0)], 1)
    simulation.set_pose("/World/Wall", (4.5, 0, 0), teleport=True)
    assert next_ranges(simulation, 1)[-10:] == near(4)


def test_a_person_stands_on_its_feet_and_walks_facing_ahead():
    shins = flash(np.linspace(-15, 15, 301), 0, **LABELLED)
    simulation = before_a_wall(shins, height=0.2)
    simulation.spawn("walker", "person", (3, -0.35, 0), (0, 0, 0.5**0.5, 0.5**0.5))

    def width_m():
        frame = simulation.step(0.1)[-1]
        is_person = frame["InstanceId"] == 2
        assert simulation.labels()["class"][frame["ClassId"][is_person][0]] == "person"
        return np.ptp(3 * np.tan(np.radians(frame["Coordinates"][is_person, 0])))

    assert width_m() < 0.15
    simulation.move_along("walker", [(3, 0.35, 0)], 0.7)
    simulation.step(0.5)
    assert width_m() == pytest.approx(0.7, abs=0.15)  # Halfway through a step, the shins are about a step apart.
    simulation.step(0.5)
    assert width_m() < 0.15
    simulation.move_along("walker", [(2, 0.35, 0)], 1)
    simulation.step(0.5)
    assert np.abs(simulation.pose("walker")[1]) == pytest.approx([0, 0, 1, 0])


@pytest.mark.parametrize(("size", "height"), [(None, 1.75), (1.2, 1.2)])
def test_a_person_is_as_tall_as_asked(size, height):
    simulation = before_a_wall(flash(0, -90, **LABELLED), height=5)
    simulation.spawn("walker", "person", (-0.01 * height / 1.75, 0, 0), size=size)
    assert next_ranges(simulation) == pytest.approx([5 - height], abs=0.01)


def test_a_file_plays_its_animation_from_when_it_is_spawned(tmp_path, device):
    """In centimetres and Y up: a cube moves away and then hides, and a sheet behind it bulges away."""
    stage = new_stage(tmp_path / "machine.usda")
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    UsdGeom.SetStageUpAxis(stage, "Y")
    cube = add_box(stage, "/World/Cube", {0: (0, 0, 0), 1: (100, 0, 0)}, 100)
    for seconds, shown in ((0, "inherited"), (0.145, "invisible")):
        UsdGeom.Imageable(cube).GetVisibilityAttr().Set(shown, seconds)
    corners = np.array([(200, -100, -100), (200, 100, -100), (200, 0, 100)], np.float32)
    sheet = UsdGeom.Mesh(add_mesh(stage, "/World/Sheet", corners, [[0, 1, 2]]))
    for seconds in (0, 1):
        sheet.GetPointsAttr().Set(corners + np.float32([200 * seconds, 0, 0]), seconds)
    stage.Save()

    simulation, seconds = before_a_wall(device=device), 0.01 * np.arange(10)
    for _ in range(2):
        simulation.step(0.7)
        simulation.spawn("machine", tmp_path / "machine.usda", (4, 0, 0))
        assert next_ranges(simulation) == near(3.5 + seconds)
        assert next_ranges(simulation) == near(np.where(seconds < 0.045, 3.6 + seconds, 6.2 + 2 * seconds))
        assert simulation.pose("/Spawned/machine/World/Cube")[0] == pytest.approx([4.2, 0, 0])
        simulation.remove("machine")
        assert next_ranges(simulation, 2.1)[-10:] == near(10)


def test_an_imported_file_can_be_spawned(tmp_path):
    (tmp_path / "post.sdf").write_text(
        '<sdf version="1.9"><model name="post"><link name="link"><visual name="v"><pose>1 0 0 0 0 0</pose>'
        "<geometry><box><size>0.5 1 1</size></box></geometry></visual></link></model></sdf>"
    )
    simulation = before_a_wall()
    simulation.spawn("post", tmp_path / "post.sdf", (5, 0, 0), (0, 0, 1, 0))
    assert next_ranges(simulation) == near(3.75)


def play(simulation, steps):
    frames = []

    def wait(seconds):
        for _ in range(steps):
            frames.extend(simulation.step(seconds / steps))

    wait(0.15)
    simulation.spawn("walker", "person", (2, -1, -1))
    simulation.move_along("walker", [(2, 1, -1), (3, 1, -1)], 1.4)
    simulation.spawn("crate", "cylinder", (-2, 0, 0))
    simulation.move_along("crate", [(-2, 3, 0)], 2)
    wait(0.3)
    simulation.remove("crate")
    simulation.move_along("/World/Robot", [(0, 1, 0)], 0.5)
    wait(2.4)
    return [as_bytes(frame) for frame in frames]


def test_the_same_calls_give_the_same_bytes_whatever_the_step_and_after_a_reset():
    simulation = Simulation(robot_in_room(spinner([-10, 0, 10], 2, **LABELLED)), device="cpu", strict=True)
    first = play(simulation, 1)
    simulation.reset()
    assert play(simulation, 15) == first and len(set(first)) > 20


def test_edits_never_rebuild_the_still_tree(monkeypatch):
    simulation = before_a_wall()
    simulation.step(0.1)
    monkeypatch.setattr(world, "Placements", None)
    simulation.spawn("crate", "sphere", (5, 5, 0))
    simulation.set_pose("/World/Wall", (8.5, 0, 0), teleport=True)
    assert next_ranges(simulation) == near(8)


def test_removed_objects_give_their_room_back(monkeypatch):
    monkeypatch.setattr("wpm_ros.scene.nodes.MAX_ADDED_NODES", 8 * 16)
    simulation = before_a_wall()
    for count in range(40):
        simulation.spawn("thing", ("person", "box")[count % 2], (5, 0, -count % 2 - 1), size=(1.75, 1)[count % 2])
        simulation.move_along("thing", [(5, 0.01)], 1)
        assert (next_ranges(simulation) < 5).all()
        simulation.remove("thing")
    assert len(simulation.labels()["instance"]) < 16


@pytest.mark.parametrize(
    ("method", "arguments", "options", "error", "words"),
    [
        ("spawn", ("crate", "box", (1, 0, 0)), {}, ValueError, "name crate is taken"),
        ("spawn", ("a/b", "box", (1, 0, 0)), {}, ValueError, "without a /"),
        ("spawn", ("new", "boxx", (1, 0, 0)), {}, ValueError, "did you mean box"),
        ("spawn", ("new", "nowhere.usda", (1, 0, 0)), {}, SceneError, "nowhere.usda"),
        ("spawn", ("new", "box", (np.nan, 0, 0)), {}, ValueError, "position"),
        ("spawn", ("new", "box", (1, 0, 0), (0, 0, 0, 0)), {}, ValueError, "quaternion"),
        ("spawn", ("new", "box", (1, 0, 0)), {"size": (1, 0, 1)}, ValueError, "size should be"),
        ("spawn", ("new", "person", (1, 0, 0)), {"size": 175}, ValueError, "its height"),
        ("spawn", ("new", "box", (1, 0, 0)), {"material": "steal"}, ValueError, "did you mean steel"),
        ("spawn", ("new", "box", (1, 0, 0)), {"dynamic": True}, ValueError, "physics=True"),
        ("remove", ("/World/Robot",), {}, ValueError, f"{CARRIED} would go with it"),
        ("remove", ("crat",), {}, KeyError, "did you mean crate"),
        ("move_along", ("crate", [(1, 0, 0)], 0), {}, ValueError, "speed"),
        ("move_along", ("crate", (1, 0, 0), 1), {}, ValueError, "list of"),
        ("set_pose", ("crate", (1, 0)), {}, ValueError, "position"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(method, arguments, options, error, words):
    simulation = Simulation(robot_in_room(TEN_RAYS), device="cpu", strict=True)
    simulation.spawn("crate", "box", (3, 0, 0))
    simulation.move_along("crate", [(4, 0, 0)], 5)
    with pytest.raises(error, match=words):
        getattr(simulation, method)(*arguments, **options)
    assert next_ranges(simulation) == near(2.5 + 0.05 * np.arange(10))


def test_the_number_of_objects_is_limited(monkeypatch):
    monkeypatch.setattr(edits, "MAX_OBJECTS", 1)
    simulation = before_a_wall()
    simulation.spawn("one", "box", (5, 0, 0))
    with pytest.raises(ValueError, match="at most 1 spawned"):
        simulation.spawn("two", "box", (3, 0, 0))
    assert next_ranges(simulation) == near(4.5)
