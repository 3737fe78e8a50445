import numpy as np
import pytest
from pxr import UsdGeom, UsdLux, UsdSemantics

import stages
from mounts import SENSOR, body_stage, camera
from textured import add_material
from wpm_ros import Simulation


def linear(image):
    return ((image / 255 + 0.055) / 1.055) ** 2.4


def test_masks_have_the_labels_ids_and_a_box_holds_a_whole_object(device):
    stage = body_stage()
    camera(stage, width=20, height=20, extras=["instance", "class", "boxes"])
    stages.add_sheet(stage, "/World/Wall", (20, 0, -20), (100, 40))
    for name, y in (("A", 5), ("B", -5)):
        UsdSemantics.LabelsAPI.Apply(stages.add_xform(stage, f"/World/{name}"), "class").CreateLabelsAttr(["car"])
        stages.add_sheet(stage, f"/World/{name}/Body", (10, y, 0), (4, 4))
    stages.add_sheet(stage, "/World/A/Roof", (10, 5, 3), (2, 2))
    sim = Simulation(stage, device=device)
    sim.spawn("crate", "box", (5.005, 0, -4), size=(0.01, 1, 1), label="crate")
    (frame,) = sim.step(0.1)
    labels = sim.labels()
    # At 10 m a pixel is 1 m wide.
    assert frame["box_names"].tolist() == ["/Spawned/crate", "/World/A", "/World/B"]
    assert frame["boxes"].tolist() == [[9, 17, 10, 18], [3, 6, 6, 11], [13, 8, 16, 11]]
    assert [labels["class"][row] for row in frame["box_classes"]] == ["crate", "car", "car"]
    assert labels["instance"][frame["instance"][6, 4]] == "/World/A/Roof"
    assert labels["instance"][frame["instance"][19, 0]] == "/World/Wall"
    assert [labels["class"][row] for row in frame["class"][[6, 17, 19], [4, 9, 0]]] == ["car", "crate", ""]
    assert frame["instance"][0, 0] == 0
    sim.update(SENSOR, {"extras": []})
    assert sim.step(0.1)[0].channels == ("image", "depth")


@pytest.mark.parametrize(("level", "rays"), [("low", 5), ("high", 13)])
def test_anti_aliasing_gives_an_edge_s_coverage_and_leaves_depth_alone(device, level, rays):
    stage = body_stage()
    camera(stage, width=20, height=4, antialiasing=level)
    for name, position, color in (("White", (10, 50.39, 0), 1), ("Black", (11, 0, 0), 0)):
        sheet = stages.add_sheet(stage, f"/World/{name}", position)
        UsdGeom.Gprim(sheet).CreateDisplayColorAttr([(color,) * 3])
        add_material(sheet, glows=True)
    (frame,) = Simulation(stage, device=device).step(0.1)
    assert linear(frame["image"][1, 8:11, 0]) == pytest.approx([1, 0.61, 0], abs=0.5 / rays)
    assert frame["depth"][1, 8:11] == pytest.approx([10, 10, 11])


def lamplight(stage, device):
    """The light that the lamps add to a grey floor, seen from 2 m above with 0.1 m to a pixel."""
    stages.add_ground(stage)
    camera(stage, width=41, height=41, horizontal_fov=2 * np.degrees(np.arctan(41 / 40)), sun_elevation=-10)
    sim = Simulation(stage, device=device)
    lit = linear(sim.step(0.1)[0]["image"][..., 1])
    sim.update(SENSOR, {"lamp_brightness": 0})
    return (lit - linear(sim.step(0.1)[0]["image"][..., 1])) / 0.5


def add_lamp(stage, kind, path="/World/Lamp", position=(0, 0, 3)):
    lamp = kind.Define(stage, path)
    stages.place(lamp.GetPrim(), position)
    return lamp


@pytest.mark.parametrize(("kind", "power"), [(UsdLux.SphereLight, 3), (UsdLux.RectLight, 4)])
def test_lamplight_falls_off_as_the_closed_form_says_and_casts_shadows(device, kind, power):
    stage = body_stage((0, 0, 2), rotation=(0, 90, 0))
    add_lamp(stage, kind).CreateIntensityAttr(30000)
    UsdGeom.Imageable(add_lamp(stage, kind, "/World/Hidden", (1, 1, 1))).MakeInvisible()
    stages.add_sheet(stage, "/World/Shade", (0, 0.375, 2.25), (0.125, 0.125), rotation=(0, 90, 0))
    north, west = np.meshgrid(*[np.linspace(2, -2, 41)] * 2, indexing="ij")
    # The exposure gives 0.6 at 2 m from the lamp.
    expected = 0.6 * (2 / 3) ** 2 * (3 / np.sqrt(9 + north**2 + west**2)) ** power
    expected[(np.abs(north) < 0.25) & (np.abs(west - 1.5) < 0.25)] = 0
    assert lamplight(stage, device) == pytest.approx(expected, abs=0.01)


def test_a_spot_lights_its_cone_and_many_lamps_stay_behind_a_roof():
    stage = body_stage((0, 0, 2), rotation=(0, 90, 0))
    UsdLux.ShapingAPI.Apply(add_lamp(stage, UsdLux.SphereLight).GetPrim()).CreateShapingConeAngleAttr(20)
    assert (lamplight(stage, "cpu")[20] > 0).tolist() == (np.abs(np.linspace(2, -2, 41)) < 1.092).tolist()
    stage = body_stage((0, 0, 2), rotation=(0, 90, 0))
    for index in range(6):
        add_lamp(stage, UsdLux.SphereLight, f"/World/Lamp{index}", (index, 0, 5))
    stages.add_sheet(stage, "/World/Roof", (0, 0, 3), rotation=(0, 90, 0))
    assert not lamplight(stage, "cpu").any()


def test_a_distant_light_is_the_sun():
    def picture(light, **sun):
        stage = body_stage((0, 0, 2), rotation=(0, 90, 0))
        stages.add_ground(stage)
        stages.add_box(stage, "/World/Box", (0, 0, 0.5), (0.5, 0.5, 1))
        if light:
            stages.place(UsdLux.DistantLight.Define(stage, "/World/Sun").GetPrim(), rotation=(45, 0, 0))
        camera(stage, width=20, height=20, **sun)
        return Simulation(stage, device="cpu").step(0.1)[0]["image"].astype(int)

    # Its +Z, which points at the sun, leans toward -Y, which is east.
    assert np.abs(picture(True) - picture(False, sun_azimuth=90, sun_elevation=45)).max() <= 1
    assert np.array_equal(picture(True, sun_azimuth=10), picture(False, sun_azimuth=10))
