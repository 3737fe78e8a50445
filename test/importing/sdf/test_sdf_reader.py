"""The SDF reader, against poses and values worked out from the format's specification."""

import math

import numpy as np
import pytest

from sdf_files import include, link, model_file, read_world, sdf, write
from wpm_ros.core.errors import SceneError
from wpm_ros.importing import description as d
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.sdf import read_sdf_robot
from wpm_ros.importing.xml_file import read_xml

QUARTER = math.pi / 2


@pytest.fixture(autouse=True)
def _empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def assert_pose(pose, position, x_axis=(1, 0, 0)):
    np.testing.assert_allclose(pose.position, position, atol=1e-9)
    np.testing.assert_allclose(pose.matrix()[:3, 0], x_axis, atol=1e-9)


def read_model(folder, body, version="1.9"):
    world, problems = read_world(folder, f'<model name="m">{body}</model>', version)
    assert not problems
    return world.models[0].model


def joint(name, parent, child, more="", kind="revolute"):
    return f'<joint name="{name}" type="{kind}"><parent>{parent}</parent><child>{child}</child>{more}</joint>'


@pytest.mark.parametrize(
    "pose",
    [
        f'<pose frame="">1 2 3 {QUARTER} 0 {QUARTER}</pose>',
        '<pose degrees="true">1 2 3\n90 0 90</pose>',
        '<pose rotation_format="quat_xyzw">1 2 3 1 1 1 1</pose>',
    ],
)
def test_every_spelling_of_a_pose(tmp_path, pose):
    matrix = read_model(tmp_path, link(more=pose)).links[0].pose.matrix()
    np.testing.assert_allclose(matrix[:3], [[0, 0, 1, 1], [1, 0, 0, 2], [0, 1, 0, 3]], atol=1e-12)


def test_poses_follow_frames_joints_and_nested_models_in_any_order(tmp_path):
    model = read_model(
        tmp_path,
        link("tip", more='<pose relative_to="hinge">1 0 0 0 0 0</pose>', in_visual='<pose relative_to="__model__"/>')
        + joint("hinge", "mount", "tip", '<pose relative_to="mount">0 0 1 0 0 0</pose>')
        + '<frame name="mount" attached_to="arm::hand"><pose>2 0 0 0 0 0</pose></frame>'
        + '<model name="arm"><pose degrees="1">5 0 0 0 0 90</pose>'
        + link("hand", more="<pose>1 0 0 0 0 0</pose>")
        + "</model>",
    )
    (tip,), (hinge,) = model.links, model.joints
    assert_pose(tip.pose, (5, 4, 1), (0, 1, 0))
    assert_pose(tip.pose @ tip.visuals[0].pose, (0, 0, 0))
    assert (hinge.parent, hinge.child, hinge.kind) == ("arm::hand", "tip", "continuous")
    assert_pose(hinge.pose, (-1, 0, 0))


@pytest.mark.parametrize(
    ("version", "axis", "expected"),
    [
        ("1.4", "<xyz>2 0 0</xyz>", (0, -1, 0)),
        ("1.6", "<xyz>2 0 0</xyz>", (1, 0, 0)),
        ("1.6", "<xyz>2 0 0</xyz><use_parent_model_frame>1</use_parent_model_frame>", (0, -1, 0)),
        ("1.9", '<xyz expressed_in="a">2 0 0</xyz>', (0, -1, 0)),
    ],
)
def test_a_joints_axis_is_in_its_own_frame(tmp_path, version, axis, expected):
    limit = "<limit><lower>-1</lower><upper>1e16</upper><effort>-1</effort><velocity>3</velocity></limit>"
    links = link("a") + link("b", more=f"<pose>3 0 0 0 0 {QUARTER}</pose>")
    (read,) = read_model(tmp_path, links + joint("b", "a", "b", f"<axis>{axis}{limit}</axis>"), version).joints
    np.testing.assert_allclose(read.axis, expected, atol=1e-12)
    assert (read.lower, read.upper, read.max_effort, read.max_velocity) == (-1, math.inf, math.inf, 3)


def test_includes_share_a_model_and_replace_its_pose(tmp_path):
    model_file(tmp_path, "crate", '<pose>0 0 9 0 0 0</pose><frame name="top"><pose>0 0 1 0 0 0</pose></frame>' + link())
    label = '<plugin name="gz::sim::systems::Label"><label>7</label></plugin>'
    world, problems = read_world(
        tmp_path,
        include("crate")
        + include("crate", f'<name>b</name><static>true</static><pose relative_to="crate::top"/>{label}')
        + include("crate", "<name>c</name><placement_frame>top</placement_frame><pose>4 0 0 0 0 0</pose>"),
    )
    assert not problems
    assert [(each.name, each.pose.position, each.static, each.label) for each in world.models] == [
        ("crate", (0, 0, 9), False, ""),
        ("b", (0, 0, 10), True, "7"),
        ("c", (4, 0, -1), False, ""),
    ]
    assert len({id(each.model) for each in world.models}) == 1


def test_models_written_out_alike_are_shared(tmp_path):
    shapes = enumerate(["<box/>", "<box/>", "<sphere/>"])
    body = "".join(
        f'<model name="m{n}"><pose>{n} 0 0 0 0 0</pose>{link(geometry=shape)}</model>' for n, shape in shapes
    )
    first, second, third = read_world(tmp_path, body)[0].models
    assert first.model is second.model is not third.model
    assert_pose(second.pose, (1, 0, 0))


def test_model_config_chooses_the_newest_file(tmp_path):
    listed = '<sdf version="1.9">old.sdf</sdf><sdf version="1.10">new.sdf</sdf>'
    write(tmp_path / "models/crate/model.config", f"<model>{listed}</model>")
    write(tmp_path / "models/crate/new.sdf", sdf(f'<model name="newest">{link()}</model>'))
    assert read_world(tmp_path, include("crate"))[0].models[0].name == "newest"


def test_an_included_urdf_has_frames_too(tmp_path):
    held = '<joint name="j" type="fixed"><parent link="a"/><child link="b"/><origin xyz="0 0 2"/></joint>'
    write(tmp_path / "models/arm/model.urdf", f'<robot name="arm"><link name="a"/><link name="b"/>{held}</robot>')
    on_top = f'<model name="cup"><pose relative_to="arm::b"/>{link()}</model>'
    world, _ = read_world(tmp_path, include("arm", "<pose>1 0 0 0 0 0</pose>") + on_top)
    assert [(each.name, each.pose.position) for each in world.models] == [("arm", (1, 0, 0)), ("cup", (1, 0, 2))]


def test_a_model_that_only_classics_cpu_lidar_would_see_is_named(tmp_path):
    solid = '<link name="a"><collision name="c"><geometry><box/></geometry></collision></link>'
    (problem,) = read_world(tmp_path, f'<model name="fence">{solid}</model>')[1]
    assert problem.message == '<model name="fence">: has collisions but no visual, so no sensor sees it'


def test_an_include_changes_only_its_own_copy(tmp_path):
    model_file(tmp_path, "shed", link("walls") + link("roof"))
    changes = """<experimental:params>
        <visual element_id="roof::look" action="remove"/>
        <visual element_id="walls::look" action="modify"><geometry><box><size>2 3 4</size></box></geometry></visual>
        <link element_id="" name="door" action="add"/>
        <visual element_id="floor::look" action="remove"/></experimental:params>"""
    world, problems = read_world(tmp_path, include("shed", f"<name>open</name>{changes}") + include("shed"))
    changed, plain = ([[shape.geometry for shape in each.visuals] for each in use.model.links] for use in world.models)
    assert changed == [[d.Box((2, 3, 4))], [], []]
    assert plain == [[d.Box((1, 1, 1))]] * 2
    assert [problem.message for problem in problems] == ["<visual>: the included model has no floor::look to remove"]


def test_a_robot_takes_in_nested_and_merged_models(tmp_path):
    model_file(
        tmp_path, "mast", link("foot") + link("top", more="<pose>0 0 1 0 0 0</pose>") + joint("j", "foot", "top")
    )
    merged = '<include merge="true"><uri>model://mast</uri><pose>1 0 0 0 0 0</pose></include>'
    nested = include("mast", '<pose relative_to="top"/>')
    path = model_file(
        tmp_path, "rover", link() + merged + nested + joint("a", "body", "foot") + joint("b", "top", "mast")
    )
    robot = read_sdf_robot(read_xml(path, Finder(path)), Finder(path), [])
    assert {each.name: each.pose.position for each in robot.links} == {
        "body": (0, 0, 0),
        "foot": (1, 0, 0),
        "top": (1, 0, 1),
        "mast::foot": (1, 0, 1),
        "mast::top": (1, 0, 2),
    }
    assert {each.name: (each.parent, each.child) for each in robot.joints} == {
        "j": ("foot", "top"),
        "a": ("body", "foot"),
        "b": ("top", "mast::foot"),
        "mast::j": ("mast::foot", "mast::top"),
    }


def test_the_ground_and_the_sun_are_built_in_and_a_missing_model_loses_nothing_else(tmp_path):
    sun = "<include><uri>https://fuel.gazebosim.org/1.0/OpenRobotics/models/Sun</uri></include>"
    after = f'<model name="m">{link()}{link("b", "<mesh><uri>gone.stl</uri></mesh>")}</model>'
    world, problems = read_world(tmp_path, include("ground_plane") + sun + include("gone") + after)
    assert [each.name for each in world.models] == ["ground_plane", "m"]
    assert world.models[0].model.links[0].collisions[0].geometry == d.Plane((100, 100))
    assert [light.kind for light in world.lights] == ["directional"]
    assert [(problem.severity, problem.message.partition(". ")[0]) for problem in problems] == [
        ("error", "<include>: cannot find model://gone"),
        ("error", "<mesh>: cannot find gone.stl"),
    ]


def test_materials(tmp_path):
    write(
        tmp_path / "models/wall/scripts/a.material",
        "material Wall/Old\n{\n texture no.png\n}\nmaterial Wall\n{\n texture w.png\n}",
    )
    image = write(tmp_path / "models/wall/textures/w.png", "")
    visuals = [
        (
            "<material><diffuse>0.1 0.2 0.3 1</diffuse></material><transparency>0.25</transparency>"
            "<laser_retro>9</laser_retro>"
        ),
        "<material><script><name>Gazebo/Red</name></script></material>",
        "<material><script><uri>model://wall/scripts</uri><name>Wall</name></script></material>",
        "<material><pbr><metal><albedo_map>gone.png</albedo_map><metalness>1</metalness></metal></pbr></material>",
        "",
    ]
    links = "".join(link(f"l{n}", in_visual=visual) for n, visual in enumerate(visuals))
    world, problems = read_world(tmp_path, f'<model name="m">{links}</model>')
    assert [each.visuals[0].material for each in world.models[0].model.links] == [
        d.Material(color=(0.1, 0.2, 0.3), opacity=0.75, laser_retro=9),
        d.Material("Gazebo/Red", (1, 0, 0)),
        d.Material("Wall", texture=image),
        d.Material(metalness=1, roughness=0.5),
        None,
    ]
    assert [problem.severity for problem in problems] == ["warning"]


@pytest.mark.parametrize(("version", "y"), [("1.6", 0), ("1.9", 5)])
def test_an_actors_trajectories_follow_one_another_after_its_delay(tmp_path, version, y):
    def trajectory(number, *xs):
        points = (f"<waypoint><time>{2 * n}</time><pose>{x} 0 0 0 0 0</pose></waypoint>" for n, x in enumerate(xs))
        return f'<trajectory id="{number}">{"".join(points)}</trajectory>'

    script = f"<script><delay_start>1</delay_start>{trajectory(1, 3, 7)}{trajectory(0, 1, 3)}</script>"
    (actor,) = read_world(tmp_path, f'<actor name="a"><pose>0 5 0 0 0 0</pose>{link()}{script}</actor>', version)[
        0
    ].models
    assert actor.loops
    expected = [(0, 1, y, 0), (1, 1, y, 0), (3, 3, y, 0), (3.001, 3, y, 0), (5, 7, y, 0)]
    np.testing.assert_allclose([(each.time_s, *each.pose.position) for each in actor.path], expected)


def test_classics_saved_state_moves_and_scales_models(tmp_path):
    saved = '<pose>3 0 0 0 0 0</pose><scale>2 1 1</scale><link name="body"><pose>3 0 1 0 0 0</pose></link>'
    models = f'<model name="a">{link()}</model><model name="b">{link()}</model>'
    moved, left = read_world(tmp_path, f'{models}<state><model name="a">{saved}</model></state>', "1.6")[0].models
    assert_pose(moved.pose @ moved.model.links[0].pose, (3, 0, 1))
    assert [each.model.links[0].visuals[0].geometry.size for each in (moved, left)] == [(2, 1, 1), (1, 1, 1)]


def test_gravity_and_the_place_on_earth(tmp_path):
    place = "<latitude_deg>47</latitude_deg><longitude_deg>350</longitude_deg><elevation>400</elevation>"
    body = f"<physics><gravity>0 0 -1.6</gravity></physics><spherical_coordinates>{place}</spherical_coordinates>"
    world, _ = read_world(tmp_path, body, "1.4")
    assert (world.gravity, world.origin) == ((0, 0, -1.6), d.GeodeticOrigin(47, -10, 400))


def test_geometry_that_is_not_read_is_an_error(tmp_path):
    _, problems = read_world(tmp_path, f'<population name="p"/><model name="m">{link(geometry="<image/>")}</model>')
    assert [problem.severity for problem in problems] == ["error", "error"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (link("a") + link("b") + joint("j", "a", "b") + joint("k", "b", "a"), "joints form a loop: j, k"),
        (link("a") + link("b") + joint("j", "a", "b") + joint("k", "world", "b"), "j and k both have the child b"),
        (link("a") + joint("j", "nobody", "a"), "no link, joint, frame or model called 'nobody'"),
        (link("a", more='<pose relative_to="f"/>') + '<frame name="f" attached_to="a"/>', "relative_to forms a loop"),
        ('<frame name="f" attached_to="g"/><frame name="g" attached_to="f"/>', "attached_to forms a loop: f -> g -> f"),
        (link("a") + link("a"), "two links called 'a'"),
        (link(more="<pose>1 2 3</pose>"), "<pose>: must be 6 finite numbers"),
        (link(geometry="<sphere><radius>-1</radius></sphere>"), "<radius>: must be from 0"),
        ('<model name="n">' * 40 + "</model>" * 40, "nested deeper than the limit of 32"),
    ],
)
def test_a_model_that_cannot_be_is_refused(tmp_path, body, message):
    with pytest.raises(SceneError, match=f"yard.world:2: .*{message}"):
        read_world(tmp_path, f'\n<model name="m">{body}</model>')


def test_includes_cannot_loop_or_multiply_without_limit(tmp_path):
    model_file(tmp_path, "a", include("b"))
    model_file(tmp_path, "b", include("a"))
    with pytest.raises(SceneError, match=r"b/model.sdf:1: <include>: includes form a cycle"):
        read_world(tmp_path, include("a"))
    model_file(tmp_path, "m0", link())
    for n in range(7):
        model_file(tmp_path, f"m{n + 1}", "".join(include(f"m{n}", f"<name>c{copy}</name>") for copy in range(10)))
    with pytest.raises(SceneError, match="more models and links than the limit of 200,000"):
        read_world(tmp_path, include("m7"))
