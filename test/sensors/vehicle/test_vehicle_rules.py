import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from pxr import Sdf, Usd

from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.kinds import SCHEMAS

RELEASE = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]["version"]
DRONE = """#usda 1.0
(
    metersPerUnit = 1
    upAxis = "Z"
)
def PhysicsScene "Physics" (apiSchemas = ["NexusSceneAPI"]) {
    double3 nexus:geodeticOrigin = (47.7, -122.2, 5)
}
def Xform "Drone" {
    def Scope "Controller" (apiSchemas = ["NexusPx4API_1"]) {}
    def Scope "Estimator" (apiSchemas = ["NexusEstimatorRoleAPI"]) {}
    def Scope "Guidance" (apiSchemas = ["NexusGuidanceRoleAPI"]) {}
    def Scope "Px4Sitl" (apiSchemas = ["NexusPx4SitlAPI"]) {
        string nexus:airframe = "quad"
    }
    def Xform "body" (apiSchemas = ["PhysicsRigidBodyAPI"]) {
        def Sphere "imu" (apiSchemas = ["NexusImuAPI"]) {}
        def Sphere "gps" (apiSchemas = ["NexusGpsAPI"]) {}
        def Xform "left" (apiSchemas = ["PhysicsRigidBodyAPI", "NexusPropellerAPI", "NexusEscAPI"]) {}
        def Xform "right" (apiSchemas = ["PhysicsRigidBodyAPI", "NexusPropellerAPI", "NexusEscAPI"]) {
            int nexus:channel = 1
        }
    }
    def PhysicsRevoluteJoint "left_joint" {
        rel physics:body1 = </Drone/body/left>
    }
    def PhysicsRevoluteJoint "right_joint" {
        rel physics:body1 = </Drone/body/right>
    }
}
"""
IMU, GPS, LEFT, CONTROLLER = "/Drone/body/imu", "/Drone/body/gps", "/Drone/body/left", "/Drone/Controller"
MOVED = 'double3 xformOp:translate = (0.1, 0, 0); uniform token[] xformOpOrder = ["xformOp:translate"]'


def prim(path, type_name="", schemas=None, properties=""):
    """The text of a layer that defines or overrides one prim."""
    *parents, name = path.split("/")[1:]
    applied = "" if schemas is None else f"(apiSchemas = {json.dumps(schemas)})"
    text = f'def {type_name} "{name}" {applied} {{\n{properties}\n}}'
    for parent in reversed(parents):
        text = f'def "{parent}" {{\n{text}\n}}'
    return f"#usda 1.0\n{text}\n"


def drone(*edits):
    layers = [Sdf.Layer.CreateAnonymous(".usda") for _ in range(1 + len(edits))]
    for layer, text in zip(layers, (DRONE, *edits), strict=True):
        assert layer.ImportFromString(text)
    stage = Usd.Stage.Open(layers[0])
    stage.GetSessionLayer().subLayerPaths = [layer.identifier for layer in layers[1:]]
    return stage


def errors(engine):
    return [problem for problem in engine.problems if problem.severity == "error"]


def test_there_are_eighteen_schemas_and_each_component_includes_its_one_role():
    assert len(SCHEMAS) == 18
    components = [schema for schema in SCHEMAS.values() if schema.role]
    assert len(components) == 10
    assert all(len(schema.built_ins) == 1 and schema.built_ins[0] in SCHEMAS for schema in components)


def test_a_sound_drone_runs_and_is_told_that_it_will_not_fly():
    engine = Engine(load(drone()))
    (note,) = engine.problems
    assert (note.severity, note.prim) == ("note", "/Drone")
    assert "flies only with physics on" in note.message
    assert list(engine.sensors) == [IMU, GPS]


# fmt: off
BROKEN = {
    "two roles": (IMU, "", ["NexusImuAPI", "NexusForceRoleAPI"], "", "NexusImuAPI should have exactly one role"),
    "two bare roles": ("/Drone/Extra", "Scope", ["NexusForceRoleAPI", "NexusCommandRoleAPI"], "", "exactly one role"),
    "two sensors on a mount": (IMU, "", ["NexusImuAPI", "NexusBaroAPI"], "", "NexusImuAPI and NexusBaroAPI"),
    "imu on an xform": (IMU, "Xform", None, "", "NexusImuAPI applies to a prim of type Gprim"),
    "camera on a shape": (IMU, "", ["NexusCameraAPI"], "", "NexusCameraAPI applies to a prim of type Camera"),
    "lidar on a shape": (IMU, "", ["NexusLidarAPI"], "", "NexusLidarAPI applies to a prim of type OmniLidar"),
    "rotor on a scope": (LEFT, "Scope", None, "", "NexusPropellerAPI applies to a prim of type Xformable"),
    "px4 on an xform": (CONTROLLER, "Xform", None, "", "NexusPx4API_1 applies to a prim of type Scope"),
    "site on scope": ("/Site", "Scope", ["NexusSceneAPI"], "", "NexusSceneAPI applies to a prim of type PhysicsScene"),
    "sensor off a body": ("/Drone/baro", "Cube", ["NexusBaroAPI"], "", "NexusBaroAPI should sit directly under"),
    "sensor too deep": ("/Drone/body/arm/baro", "Cube", ["NexusBaroAPI"], "", "under a rigid body"),
    "gps off the origin": (GPS, "", None, MOVED, "NexusGpsAPI should sit at its body's origin"),
    "estimator off a scope": ("/Drone/Estimator", "Xform", None, "", "NexusEstimatorRoleAPI should sit on a Scope"),
    "controller on the body": ("/Drone/body/C", "Scope", ["NexusPx4API_1"], "", "whose parent is the vehicle's root"),
    "controller in a folder": ("/Drone/Parts/C", "Scope", ["NexusPx4API_1"], "", "whose parent is the vehicle's root"),
    "peer with no vehicle": ("/P", "Scope", ["NexusPx4SitlAPI"], "", "NexusPx4SitlAPI should sit on a Scope"),
    "shared scope": (CONTROLLER, "", ["NexusPx4API_1", "NexusPx4SitlAPI"], "", "should have a Scope of its own"),
    "two controllers": ("/Drone/Other", "Scope", ["NexusControllerRoleAPI"], "", "a second controller"),
    "two estimators": ("/Drone/Other", "Scope", ["NexusEstimatorRoleAPI"], "", "a second estimator"),
    "two guidances": ("/Drone/Other", "Scope", ["NexusGuidanceRoleAPI"], "", "a second guidance"),
    "shared channel": ("/Drone/body/right", "", None, "int nexus:channel = 0",
                       f"nexus:channel 0 is already taken by {LEFT}"),
    "negative channel": (LEFT, "", None, "int nexus:channel = -1", "NexusEscAPI: channel"),
    "negative thrust": (LEFT, "", None, "float nexus:ct = -1", "NexusPropellerAPI: ct"),
    "no esc": (LEFT, "", ["PhysicsRigidBodyAPI", "NexusPropellerAPI"], "", "needs NexusEscAPI"),
    "no propeller": (LEFT, "", ["PhysicsRigidBodyAPI", "NexusEscAPI"], "", "needs NexusPropellerAPI"),
    "rotor with no body": (LEFT, "", ["NexusPropellerAPI", "NexusEscAPI"], "", "PhysicsRigidBodyAPI"),
    "rotor with no joint": ("/Drone/r", "Xform", ["PhysicsRigidBodyAPI", "NexusPropellerAPI", "NexusEscAPI"], "",
                            "Revolute"),
    "misspelt attribute": (IMU, "", None, "float nexus:accNoize = 1", "did you mean nexus:accNoise"),
    "another schema's attribute": (IMU, "", None, "int nexus:fixType = 1", "nexus:fixType is not defined"),
    "attribute with no schema": ("/Drone/body", "", None, "float nexus:ct = 1", "belongs to NexusPropellerAPI"),
    "undefined relationship": (CONTROLLER, "", None, f"rel nexus:inputs:lidar = <{IMU}>", "nexus:inputs:lidar"),
    "later version": (IMU, "", ["NexusImuAPI_1"], "",
                      f"NexusImuAPI_1 is version 1 of its schema, and wpm_ros {RELEASE}"),
    "retired version": (CONTROLLER, "", ["NexusPx4API"], "", "defines only NexusPx4API_1"),
    "empty airframe": ("/Drone/Px4Sitl", "", None, 'string nexus:airframe = ""', "nexus:airframe is empty"),
    "wrong input": (CONTROLLER, "", None, f"rel nexus:inputs:imu = <{GPS}>", "nexus:inputs:imu targets"),
    "two inputs": (CONTROLLER, "", None, f"rel nexus:inputs:imu = [<{IMU}>, <{GPS}>]", "one target"),
    "off the earth": ("/Physics", "", None, "double3 nexus:geodeticOrigin = (122, 47, 0)", "geodeticOrigin"),
    "no air": ("/Physics", "", None, "float nexus:seaLevelPressure = 0", "seaLevelPressure"),
    "two sites": ("/Site", "PhysicsScene", ["NexusSceneAPI"], "", "NexusSceneAPI differs"),
    "negative rate": (IMU, "", None, "float nexus:rate = -5", "rate"),
}
# fmt: on


@pytest.mark.parametrize("case", BROKEN)
def test_each_broken_rule_names_the_prim_and_the_cause(case):
    path, *edit, expected = BROKEN[case]
    found = errors(Engine(load(drone(prim(path, *edit)))))
    assert any(problem.prim == path and expected in problem.message for problem in found), found


def test_px4_has_to_choose_between_two_sensors_of_a_kind():
    spare = prim("/Drone/body/spare", "Sphere", ["NexusImuAPI"])
    (problem,) = errors(Engine(load(drone(spare))))
    assert problem.prim == CONTROLLER
    assert "nexus:inputs:imu should choose" in problem.message
    assert not errors(Engine(load(drone(spare, prim(CONTROLLER, properties=f"rel nexus:inputs:imu = <{IMU}>")))))


def test_a_doubtful_sensor_stops_and_a_misplaced_one_runs():
    engine = Engine(load(drone(prim(IMU, properties="float nexus:accNoize = 1"), prim(GPS, properties=MOVED))))
    assert list(engine.sensors) == [GPS]
    assert not errors(Engine(load(drone(prim(GPS, properties=f"{MOVED}; bool wpm:free_mount = true")))))


@pytest.mark.parametrize("has_controller", [True, False])
def test_each_vehicle_of_a_fleet_has_its_own_controller_and_channels(has_controller):
    stage = drone()
    for name in ("Controller", "Estimator", "Guidance", "Px4Sitl"):
        stage.GetPrimAtPath(f"/Drone/{name}").SetActive(has_controller)
    for name in "AB":
        stage.DefinePrim(f"/Fleet/{name}").GetReferences().AddInternalReference("/Drone")
    engine = Engine(load(stage))
    assert not errors(engine)
    assert len(engine.sensors) == 6


def test_a_misspelt_schema_is_a_warning_with_the_right_name():
    problem = Engine(load(drone(prim(IMU, schemas=["NexusIMUAPI"])))).problems[0]
    assert (problem.severity, problem.prim) == ("warning", IMU)
    assert "did you mean NexusImuAPI" in problem.message


@pytest.mark.parametrize(
    ("authored", "rate"), [("float nexus:rate = 12.5", 12.5), ("float nexus:rate = 0", 20), ("", 20)]
)
def test_an_authored_rate_replaces_the_lidars_own(authored, rate):
    path, own = "/Drone/body/lidar", "double2 omni:sensor:frameRate = (20, 1)"
    engine = Engine(
        load(drone(prim(path, "OmniLidar", ["OmniSensorGenericLidarWpmAPI", "NexusLidarAPI"], f"{own}\n{authored}")))
    )
    assert not errors(engine)
    assert engine.sensors[path].timing.rate == rate
    assert any("replaces" in problem.message for problem in engine.problems) == (rate != 20)


def test_a_projects_own_schemas_state_exactly_one_role(tmp_path):
    roles = {"OwnAPI": ["NexusEstimatorRoleAPI"], "NoneAPI": [], "TwoAPI": ["NexusForceRoleAPI", "NexusCommandRoleAPI"]}
    types = {
        f"Test{name}": {"alias": {"UsdSchemaBase": name}, "bases": ["UsdAPISchemaBase"], "schemaKind": "singleApplyAPI"}
        for name in roles
    }
    plugin = {"Name": "own", "Type": "resource", "Root": ".", "ResourcePath": ".", "Info": {"Types": types}}
    (tmp_path / "plugInfo.json").write_text(json.dumps({"Plugins": [plugin]}))
    classes = [
        f'class "{name}" (apiSchemas = {json.dumps(built)}) {{\nfloat nexus:gain = 1\n}}'
        for name, built in roles.items()
    ]
    (tmp_path / "generatedSchema.usda").write_text("\n".join(["#usda 1.0", *classes]))
    edits = [prim(f"/Drone/{name}", "Scope", [name], "float nexus:gain = 2" * (name != "OwnAPI")) for name in roles]
    drone(*edits).Export(str(tmp_path / "drone.usda"))

    script = "import sys, wpm_ros; wpm_ros.register_schemas(); from wpm_ros.cli.main import main; main(sys.argv[1:])"
    command = [sys.executable, "-c", script, "check", str(tmp_path / "drone.usda")]
    env = os.environ | {"PXR_PLUGINPATH_NAME": str(tmp_path), "COLUMNS": "500"}
    report = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False).stdout
    assert "OwnAPI gives /Drone a second estimator" in report
    assert "NoneAPI states no role" in report
    assert "TwoAPI should have exactly one role" in report
    assert "nexus:gain" not in report
    assert "flies only with physics on" in report
