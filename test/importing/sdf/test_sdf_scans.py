"""Scans of SDF worlds, against distances worked out in closed form."""

import math

import numpy as np
import pytest
from PIL import Image

from lidars import LIDAR, add_lidar, directions, flash, ranges
from sdf_files import include, link, model_file, world_file, write
from stages import new_stage
from wpm_ros import SceneError, Simulation
from wpm_ros.engine.loading import load

STILL = "<static>true</static>"
PANELS = """o near
v -100 -50 -50\nv -100 50 -50\nv -100 0 50\nf 1 2 3
o far
v 50 -50 -50\nv 50 50 -50\nv 50 0 50\nf 4 5 6
"""
MESH = "<mesh><uri>panels.obj</uri><scale>0.01 0.01 0.01</scale>{}</mesh>"
SQUARE = "".join(f"<point>{x} {y}</point>" for x, y in ((-0.7, -1), (1, -1), (1, 1), (-0.7, 1)))
# Each shape is 10 m away, with its X axis pointing away from the lidar. The last column is where the ray meets it.
SHAPES = [
    ("<box><size>1 2 3</size></box>", "0 0 0 0 0 90", 9),
    ("<sphere><radius>0.5</radius></sphere>", "0 0.3 0 0 0 0", 9.6),
    ("<cylinder><radius>0.25</radius><length>3</length></cylinder>", "0 0 0 0 90 0", 8.5),
    ("<capsule><radius>0.25</radius><length>3</length></capsule>", "0 0 0 0 90 0", 8.25),
    ("<cone><radius>1</radius><length>2</length></cone>", "0 0 0.5 0 0 0", 9.25),
    ("<ellipsoid><radii>0.4 1 2</radii></ellipsoid>", "0 0 0 0 0 0", 9.6),
    ("<plane><normal>-1 0 1</normal><size>2 2</size></plane>", "0 0 0.3 0 0 0", 9.7),
    (f"<polyline>{SQUARE}<height>1</height></polyline>", "0 0 -0.9 0 0 0", 9.3),
    (MESH.format(""), "0 0 0 0 0 0", 9),
    (MESH.format("<submesh><name>far</name></submesh>"), "0 0 0 0 0 0", 10.5),
    (MESH.format("<submesh><name>far</name><center>true</center></submesh>"), "0 0 0 0 0 0", 10),
    ("<heightmap><uri>ramp.png</uri><size>4 2 2</size><pos>0 0 -0.5</pos></heightmap>", "0 0 0 0 0 0", 9),
]


def simulate(world, azimuths_deg, position=(0, 0, 0), **settings):
    """Returns a strict simulation of the world, with a level, noise-free lidar layered on it."""
    stage = new_stage()
    add_lidar(stage, flash(azimuths_deg, includeInvalidPoints=True, maxReturns=1, farRangeM=100, **settings))
    stage.GetRootLayer().Export(str(world.parent / "lidar.usda"))
    simulation = Simulation([world, world.parent / "lidar.usda"], device="cpu", strict=True)
    simulation.set_pose(LIDAR, position, (0, 0, 0, 1), teleport=True, axes="ros")
    return simulation


def test_every_shape_is_where_its_numbers_put_it(tmp_path):
    write(tmp_path / "worlds/panels.obj", PANELS)
    Image.fromarray(np.array([[0, 100, 200]] * 3, np.uint8)).save(tmp_path / "worlds/ramp.png")
    azimuths_deg = np.arange(len(SHAPES)) * 30 - 165
    body = ""
    for azimuth, (geometry, pose, _) in zip(azimuths_deg, SHAPES, strict=True):
        part = link("part", geometry, "<pose>10 0 0 0 0 0</pose>", f'<pose degrees="true">{pose}</pose>')
        body += f'<model name="m{azimuth}"><pose degrees="true">0 0 0 0 0 {azimuth}</pose>{part}</model>'
    with simulate(world_file(tmp_path, body), azimuths_deg) as simulation:
        np.testing.assert_allclose(ranges(simulation.step(0.1)[0]), [row[-1] for row in SHAPES], atol=0.005)


def yard(folder, count):
    """Writes a Classic world of posts, each included inside a model, and returns it with their centres."""
    collision = '<collision name="c"><geometry><box><size>9 9 9</size></box></geometry></collision>'
    post = link(geometry="<cylinder><radius>0.5</radius><length>4</length></cylinder>", more=collision)
    model_file(folder, "post", f"{STILL}<pose>1 0 0 0 0 0</pose>{post}")
    turns = np.arange(count) * 2 * math.pi / count
    places = 5 * directions(np.degrees(turns), 0)
    body = include("ground_plane") + include("sun")
    for n, ((x, y, _), turn) in enumerate(zip(places, turns, strict=True)):
        body += f'<model name="post {n}">{include("post")}<pose frame="">{x} {y} 0 0 0 {turn}</pose></model>'
    return world_file(folder, body, "1.6"), places[:, :2] * 6 / 5


@pytest.mark.parametrize("position", [(0, 0, 0.2), (1.5, -2, 1.2)])
def test_a_whole_scan_of_included_models_sees_visuals_and_not_collisions(tmp_path, position):
    world, centres = yard(tmp_path, 12)
    azimuths_deg = np.arange(-180, 180)
    with simulate(world, azimuths_deg, position) as simulation:
        frame = simulation.step(0.1)[0]
    offsets = centres - position[:2]
    along = directions(azimuths_deg, 0)[:, :2] @ offsets.T
    half_chords = 0.5**2 - ((offsets**2).sum(1) - along**2)
    expected = np.where((half_chords > 0) & (along > 0), along - np.sqrt(np.abs(half_chords)), np.inf).min(1)
    measured = np.where(frame["Flags"] & 0x40, ranges(frame), np.inf)
    not_grazing = np.abs(half_chords).min(1) > 0.02
    assert np.isfinite(expected[not_grazing]).sum() > 90
    np.testing.assert_allclose(measured[not_grazing], expected[not_grazing], atol=0.01)


def test_ten_times_the_models_need_no_more_meshes(tmp_path):
    few, many = (load(yard(tmp_path, count)[0]).scene for count in (10, 100))
    assert len(few.meshes) == len(many.meshes) == 2


def test_an_actor_walks_its_path_and_labels_and_laser_retro_reach_the_scan(tmp_path):
    def marked(number):
        return f'<plugin name="gz::sim::systems::Label" filename="label"><label>{number}</label></plugin>'

    points = (f"<waypoint><time>{t}</time><pose>{x} 0 0 0 0 0</pose></waypoint>" for t, x in ((0, 5), (1, 7), (2, 5)))
    script = f'<script><trajectory id="0" type="walk">{"".join(points)}</trajectory></script>'
    body = f'<actor name="walker">{link()}{script}{marked(1)}</actor>'
    for y, in_visual in ((5, marked(2)), (-5, "<laser_retro>2000</laser_retro>")):
        body += f'<model name="at {y}">{STILL}<pose>0 {y} 0 0 0 0</pose>{link(in_visual=in_visual)}</model>'
    with simulate(world_file(tmp_path, body), [0, 90, -90], point_layout="labels") as simulation:
        frames = simulation.step(2.6)
        classes = simulation.labels()["class"]
    np.testing.assert_allclose([ranges(frames[n])[0] for n in (0, 5, 10, 15, 25)], [4.5, 5.5, 6.5, 5.5, 5.5], atol=1e-3)
    assert [classes[number] for number in frames[0]["ClassId"][:2]] == ["1", "2"]
    _, plain, retro = frames[0]["Intensity"]
    assert retro > 3 * plain


def test_a_missing_model_stops_only_a_strict_run(tmp_path):
    world = world_file(tmp_path, include("gone") + f'<model name="m"><pose>3 0 0 0 0 0</pose>{link()}</model>')
    with pytest.raises(SceneError, match=r"yard.world:1: <include>: cannot find model://gone. Searched"):
        simulate(world, [0])
    with pytest.warns(RuntimeWarning, match="model://gone"):
        simulation = Simulation([world, world.parent / "lidar.usda"], device="cpu")
    with simulation:
        simulation.set_pose(LIDAR, (0, 0, 0), (0, 0, 0, 1), teleport=True, axes="ros")
        assert ranges(simulation.step(0.1)[0])[0] == pytest.approx(2.5, abs=1e-3)
