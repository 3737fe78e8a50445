import numpy as np
import pytest

from flattening import CENTIMETRES, HEADER, load, ops, placed, problems, stage_of
from wpm_ros import Simulation
from wpm_ros.scene.motion import Motion

FORWARD = ops(translate={0: (0, 0, 0), 1: (2, 0, 0)})
RAISED = ops(translate=(0, 0, 0.3))
UNTURNED = (0, 0, 0, 1)


def link(name, body=""):
    return f'def Xform "{name}" (apiSchemas = ["PhysicsRigidBodyAPI"]) {{\n{body}\n}}\n'


def joint(first, second, kind="Fixed", body=""):
    bodies = [f"rel physics:body{side} = <../{name}>" for side, name in enumerate((first, second)) if name]
    name = f"{first}_to_{second}".replace("/", "_")
    return "\n".join([f'def Physics{kind}Joint "{name}" {{', *bodies, body, "}\n"])


def robot(*parts):
    return f'def Xform "Robot" {{\n{"".join(parts)}}}\n'


def positions(body, *names, driven=None, header=HEADER):
    """Returns where links are after a second, in which the link `driven` has gone to (2, 0, 0)."""
    scene = load(body, header)
    assert (scene.hierarchy.parents < np.arange(len(scene.hierarchy.parents))).all()
    motion = Motion(scene)
    if driven:
        motion.drive(motion.node(f"/Robot/{driven}"), 10**9, (2, 0, 0), UNTURNED)
    return [motion.pose(motion.node(f"/Robot/{name}"), 10**9)[0].round(9).tolist() for name in names]


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_a_link_follows_an_animated_one_in_either_body_order(order):
    body = robot(link("b", RAISED), link("a", FORWARD), joint(*order))
    assert positions(body, "a", "b") == [[2, 0, 0], [2, 0, 0.3]]


@pytest.mark.parametrize("order", [("base_link", "laser"), ("laser", "base_link")])
def test_a_link_follows_a_posed_base_in_either_body_order(order):
    body = robot(link("laser", RAISED), link("base_link"), joint(*order))
    assert positions(body, "laser", driven="base_link") == [[2, 0, 0.3]]


def test_chains_and_loops_follow_with_their_geometry_and_turn_with_the_base():
    turning = ops(translate={0: (5, 0, 0), 1: (7, 0, 0)}, rotateZ={0: 0, 1: 90}, scale=(2, 2, 2))
    tip = link("tip", ops(translate=(8, 0, 0)) + 'def Mesh "M" {WEDGE}')
    body = robot(tip, link("mid"), link("a", turning), link("side"), joint("tip", "mid"), joint("a", "mid"))
    for text in (body, body[:-2] + joint("tip", "side") + joint("side", "a") + "}"):
        corners = placed(load(text), 1).reshape(-1, 3).round(9)
        assert set(map(tuple, corners.tolist())) == {(7, 3, 0), (7, 4, 0), (5, 3, 0), (7, 3, 3)}


@pytest.mark.parametrize("kind", ["Revolute", "Prismatic", "Spherical", ""])
def test_a_link_on_a_movable_joint_rides_in_its_authored_pose(kind):
    body = robot(link("a"), link("arm", RAISED), link("hand"), joint("a", "arm", kind), joint("arm", "hand"))
    assert positions(body, "arm", "hand", driven="a") == [[2, 0, 0.3], [2, 0, 0]]


def test_a_spinning_head_rides_on_the_base_and_keeps_spinning():
    head = link("head", ops(translate=(0, 0, 1), rotateZ={0: 0, 1: 90}))
    eye = link("eye", ops(translate=(1, 0, 1)))
    body = robot(head, eye, link("a"), joint("a", "head", "Revolute"), joint("head", "eye"))
    assert positions(body, "eye", driven="a") == [[2, 1, 1]]


@pytest.mark.parametrize(
    ("kind", "animation"), [("Revolute", ops(rotateZ={0: 0, 1: 90})), ("Prismatic", FORWARD)], ids=["door", "drawer"]
)
@pytest.mark.parametrize("order", [("part", "frame"), ("frame", "part")])
def test_a_part_that_works_its_joint_does_not_move_its_frame(kind, animation, order):
    body = robot(link("part", animation), link("frame", ops(translate=(0, 1, 0))), joint(*order, kind))
    assert positions(body, "frame") == [[0, 1, 0]]


@pytest.mark.parametrize("kind", ["Fixed", "Revolute"])
def test_links_that_are_each_animated_are_not_moved_twice(kind):
    other = ops(translate={0: (0, 0, 1), 1: (2, 0, 1)})
    body = robot(link("a", FORWARD), link("b", other), joint("a", "b", kind))
    assert positions(body, "a", "b") == [[2, 0, 0], [2, 0, 1]]
    assert not load(body).problems


def test_links_below_an_animated_root_are_not_moved_twice():
    assert positions(robot(FORWARD, link("a"), link("b", RAISED), joint("a", "b")), "b") == [[2, 0, 0.3]]


def test_a_link_keeps_the_motion_of_a_parent_that_its_base_does_not_share():
    lift = f'def Xform "Lift" {{{FORWARD}{link("b")}}}\n'
    assert positions(robot(link("a"), lift, joint("a", "Lift/b", "Prismatic")), "Lift/b") == [[2, 0, 0]]


def test_a_link_with_a_source_of_its_own_is_left_to_it():
    followed = link("b", 'string wpm:body:follow_frame = "b"')
    base = link("a", 'string wpm:body:follow_frame = "a"')
    assert positions(robot(base, followed, joint("a", "b")), "b", driven="a") == [[0, 0, 0]]


def test_nested_links_form_no_circle():
    body = robot(link("a", link("b", RAISED)), link("c"), joint("a/b", "a"), joint("c", "a/b"), joint("a", "a"))
    assert positions(body, "a/b", driven="a") == [[2, 0, 0.3]]


def test_a_joint_may_name_a_part_of_a_link():
    body = robot(link("a", 'def Xform "mount" {}'), link("b", 'def Xform "foot" {}'), joint("a/mount", "b/foot"))
    assert positions(body, "b", driven="a") == [[2, 0, 0]]


@pytest.mark.parametrize("root", [joint("", "a"), joint("a", ""), joint("Floor", "a")])
def test_a_joint_to_the_world_neither_pins_the_base_nor_drags_the_world(root):
    body = robot('def Xform "Floor" {}\n', link("b"), link("a"), root, joint("b", "a"))
    assert positions(body, "a", "b", "Floor", driven="a") == [[2, 0, 0], [2, 0, 0], [0, 0, 0]]


def test_a_robot_that_is_bolted_to_the_floor_still_moves_with_its_root():
    arm = f'def Xform "Arm" {{\n{link("a")}{link("b")}}}\n'
    body = robot('def Xform "Floor" {}\n', arm, joint("Floor", "Arm/a"), joint("Arm/a", "Arm/b"))
    assert positions(body, "Arm/b", driven="Arm") == [[2, 0, 0]]


@pytest.mark.parametrize("tie", [joint("a", "b", body="bool physics:jointEnabled = 0"), joint("a", "b", "Distance")])
def test_a_disabled_joint_and_a_tether_carry_nothing(tie):
    assert positions(robot(link("a", FORWARD), link("b"), tie), "b") == [[0, 0, 0]]


def test_a_joint_to_a_missing_link_is_reported():
    [(prim, message)] = problems(load(robot(link("a"), joint("a", "gone"))), "warning")
    assert prim == "/Robot/a_to_gone"
    assert "physics:body1 names /Robot/gone" in message


def test_each_instance_of_a_robot_follows_its_own_base_in_any_units():
    asset = robot(link("a"), link("b", ops(translate=(0, 30, 0))), joint("a", "b")).replace("def", "class", 1)
    copies = "".join(f'def "{name}" (instanceable = true; references = </Asset>) {{}}\n' for name in "PQ")
    body = asset.replace("Robot", "Asset") + robot(copies)
    assert positions(body, "P/b", "Q/b", driven="Q/a", header=CENTIMETRES) == [[0, 0, 0.3], [2, 0, 0.3]]


@pytest.mark.parametrize("mover", ["set_pose", "trajectory", "drive"])
def test_a_scanner_on_a_jointed_link_nears_the_wall(tmp_path, mover):
    room = 'def Cube "Room" {\ndouble size = 10\n}\n'
    stage = stage_of(room + robot(link("laser", RAISED), link("cart"), joint("laser", "cart")))
    (tmp_path / "path.tum").write_text("0 0 0 0 0 0 0 1\n1 2 0 0 0 0 0 1\n")
    source = {"set_pose": "", "trajectory": ", trajectory: path.tum", "drive": ", cmd_vel_topic: cmd_vel"}[mover]
    rig = tmp_path / "rig.yaml"
    rig.write_text(
        f"bases: [{{name: cart, prim: /Robot/cart{source}}}]\n"
        "sensors: [{name: scanner, preset: sick_microscan3, parent: laser, overrides: {elementsCoordsType: CARTESIAN}}]"
    )
    with Simulation(stage, rig=rig, device="cpu") as sim:
        if mover == "set_pose":
            sim.set_pose("/Robot/cart", (2, 0, 0), UNTURNED)
        elif mover == "drive":
            sim.drive("/Robot/cart", 1, 0)  # It loses 0.2 m in speeding up, and gains as much in braking.
            sim.step(2)
            sim.drive("/Robot/cart", 0, 0)
        sim.step(1)
        points = sim.step(0.1)[-1]["Coordinates"]
    ahead = points[(np.abs(points[:, 1]) < 1) & (points[:, 0] > 0)]
    assert np.median(ahead[:, 0]) == pytest.approx(3, abs=0.03)
