"""Every sensor that knows where north is follows `world_axes`."""

import numpy as np
import pytest
from pxr import Sdf

import stages
from mounts import BODY, ORIGIN, body_stage, camera, exact_imu, mount
from wpm_ros import Simulation
from wpm_ros.sensors.navigation.config import GpsConfig, MagnetometerConfig


def east_north_up(stage):
    stage.GetPrimAtPath("/World").CreateAttribute("wpm:world_axes", Sdf.ValueTypeNames.Token).Set("enu")
    return stage


def test_a_gps_on_x_is_to_the_east_and_moves_east():
    stage = east_north_up(body_stage({0: (98, 0, 0), 2: (102, 0, 0)}, geodeticOrigin=(48, 11, 0)))
    mount(stage, GpsConfig, rate=1)
    (frame,) = Simulation(stage).step(1)
    # A degree of longitude is 74,625 m long at 48 degrees north.
    assert (frame["latitude"], frame["longitude"]) == pytest.approx((48, 11 + 100 / 74_625), abs=2e-8)
    assert frame["velocity"] == pytest.approx([2, 0, 0], abs=1e-6)


def test_an_imu_that_faces_x_has_no_yaw():
    frame = Simulation(exact_imu(east_north_up(body_stage()))).step(0.1)[-1]
    assert frame["orientation"] == pytest.approx([0, 0, 0, 1])


@pytest.mark.parametrize(
    ("site", "north_west_up_ut"),
    [({"magneticField": (0.2, 0.05, -0.4)}, (20, 5, -40)), ({"geodeticOrigin": ORIGIN}, (18.3, -4.9, -49.1))],
)
def test_a_magnetometer_that_faces_x_has_north_on_its_left(site, north_west_up_ut):
    stage = east_north_up(body_stage(**site))
    mount(stage, MagnetometerConfig, noise=(0, 0, 0))
    north, west, up = north_west_up_ut
    assert Simulation(stage).step(0.1)[-1]["magnetic_field"] * 1e6 == pytest.approx([-west, north, up], abs=0.6)


def test_a_sun_in_the_east_lights_the_face_that_looks_along_x(device):
    def brightness(bearing_deg):
        stage = east_north_up(body_stage(rotation=(0, 0, 180)))
        stages.add_box(stage, "/World/Wall", (-3, 0, 0), 2)
        camera(stage, path=f"{BODY}/Camera", width=8, height=8, sun_azimuth=bearing_deg, sun_elevation=30)
        return Simulation(stage, device=device).step(0.1)[0]["image"][4, 4, 1]

    assert np.argmax([brightness(bearing_deg) for bearing_deg in (0, 90, 180, 270)]) == 1
