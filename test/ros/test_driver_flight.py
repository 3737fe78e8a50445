"""Vehicles through the driver and the plugin."""

import signal
import socket
import threading

import pytest
from geometry_msgs.msg import PoseStamped, Twist, Vector3
from pymavlink.dialects.v20 import common
from std_msgs.msg import Float64MultiArray

from multirotors import QUAD, field, own_address
from wpm_ros import ConfigError
from wpm_ros.ros.testing import DriverProcess

BODY = "/Drone/body"


def start(folder, *, px4=False, **settings):
    files = [field(folder), QUAD.write(folder, px4=px4)]
    return DriverProcess(files, physics=True, strict=True, device="cpu", sensors=["imu"], **settings)


def height(driver):
    return driver.pose(BODY)[0][2]


def wait_for_diagnosis(driver, reports, text):
    reports.clear()
    driver.wait_for(lambda: any(text in report.status[0].message for report in reports), text, timeout=20)


def answer_every_tick(client, throttle):
    link = common.MAVLink(client.makefile("wb", buffering=0), 1, 1)
    while received := client.recv(4096):
        for message in link.parse_buffer(received) or ():
            if message.get_type() == "HIL_SENSOR":
                link.hil_actuator_controls_send(message.time_usec, [throttle] * 16, 128, 1)


def test_topics_the_service_and_parameters_command_a_vehicle(tmp_path):
    with start(tmp_path, allow_contacts=True, parameters={"drone": {"max_climb_speed": 3.0}}) as driver:
        assert driver.get("drone", "max_climb_speed") == 3
        driver.publish("/drone/controls", Float64MultiArray(data=[0.7] * 4))
        driver.step(0.4)
        climbed = height(driver)
        assert climbed > 0.3

        driver.reset()
        driver.step(0.1)
        assert height(driver) == pytest.approx(QUAD.half_height, abs=0.002)
        driver.reset()
        driver.set_controls("/Drone", [0.7] * 4)
        driver.step(0.4)
        assert height(driver) == climbed
        assert driver.rotors("/Drone")["control"].tolist() == [0.7] * 4
        with pytest.raises(RuntimeError, match="from 0 to 1"):
            driver.set_controls("/Drone", [2] * 4)

        driver.reset()
        driver.publish("/drone/cmd_vel", Twist(linear=Vector3(z=1.0)))
        driver.step(1.6)
        assert height(driver) == pytest.approx(QUAD.half_height + 0.5, abs=0.15)
        setpoint = PoseStamped()
        setpoint.pose.position.x, setpoint.pose.position.z = 1.0, 1.0
        driver.publish("/drone/setpoint", setpoint)
        driver.step(2)
        assert driver.pose(BODY)[0] == pytest.approx([1, 0, 1], abs=0.15)

        with pytest.raises(ConfigError, match=r"rotor\.rotor_1\.kd"):
            driver.set("drone", {"rotor.rotor_0.ct": 0.0, "rotor.rotor_1.kd": -1.0})
        assert driver.get("drone", "rotor.rotor_0.ct") == QUAD.ct
        driver.set("drone", {f"rotor.rotor_{index}.maxMotorEffort": 0.0 for index in range(4)})
        driver.step(1)
        assert height(driver) < 0.3


def test_the_driver_says_that_it_waits_for_px4_and_stays_under_control(tmp_path):
    address = own_address()
    with start(tmp_path, px4=True, autopilot_address=address, autopilot_timeout=1.0) as driver:
        reports, samples = driver.subscribe("/diagnostics"), driver.subscribe("/imu/imu")
        with pytest.raises(RuntimeError, match=f"waiting for PX4 to connect to TCP {address}:4560"):
            driver.step(1)
        driver.resume()
        wait_for_diagnosis(driver, reports, "waiting for PX4 to connect")
        assert "waiting for PX4 to connect" in driver.log
        assert float(reports[-1].status[0].values[0].value) <= 0.01
        assert not samples
        driver.pause()
        driver.reset()

        with socket.create_connection((address, 4560)) as client:
            client.sendall(b"hello")
            autopilot = threading.Thread(target=answer_every_tick, args=(client, 0.7))
            autopilot.start()
            driver.step(0.4)
            assert (len(samples), height(driver) > 0.3) == (100, True)
            client.shutdown(socket.SHUT_RD)
            autopilot.join()
        driver.resume()
        wait_for_diagnosis(driver, reports, "skipped 5 bytes")
        driver.process.send_signal(signal.SIGINT)
        assert driver.process.wait(10) == 0
