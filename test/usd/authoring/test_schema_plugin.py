"""USD builds its schema registry once a process, so every case runs in a process of its own."""

import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from generators import ROOT
from wpm_ros.core.resources import resource_path
from wpm_ros.sensors.kinds import KINDS, SCHEMAS

OMNI_MODELS = {kind.omni_prim.type_name: kind.config_type for kind in KINDS if kind.omni_prim and kind.omni_prim.doc}

HAND_WRITTEN = """#usda 1.0
(
    metersPerUnit = 1
    upAxis = "Z"
)
def Xform "Robot" {
    double3 xformOp:translate = (1, 2, 0)
    uniform token[] xformOpOrder = ["xformOp:translate"]
    def OmniLidar "Lidar" (prepend apiSchemas = ["OmniSensorGenericLidarWpmAPI"]) {
        uint omni:sensor:frameLimit = 0
        float omni:sensor:LidarWpm:farRangeM = 42
        double3 xformOp:translate = (0, 0, 3)
        uniform token[] xformOpOrder = ["xformOp:translate"]
    }
}
"""


def run_python(*sources, **environment):
    """The `result` that the sources leave behind."""
    script = "\n".join([*map(textwrap.dedent, sources), "import json; print(json.dumps(result, default=list))"])
    inherited = {name: value for name, value in os.environ.items() if name != "PXR_PLUGINPATH_NAME"}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=ROOT,
        env=inherited | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def applied():
    """Each API schema applied to a prim of a type that it is for: the schemas that result, and all values."""
    targets = {config.api_schema: prim_type for prim_type, config in OMNI_MODELS.items()}
    concrete = {"Gprim": "Sphere", "Xformable": "Xform", "": "Scope"}
    targets |= {name: concrete.get(schema.applies_to, schema.applies_to) for name, schema in SCHEMAS.items()}
    return run_python(
        f"targets = {targets}",
        """
        import wpm_ros
        from pxr import Usd
        wpm_ros.register_schemas()
        wpm_ros.register_schemas()
        stage, result = Usd.Stage.CreateInMemory(), {}
        for name, prim_type in targets.items():
            prim = stage.DefinePrim("/" + name, prim_type)
            assert prim.CanApplyAPI(name) and prim.ApplyAPI(name)
            values = {item.GetName(): getattr(item.Get(), "path", item.Get()) for item in prim.GetAttributes()}
            result[name] = {"schemas": prim.GetAppliedSchemas(), "values": values}
        assert not stage.DefinePrim("/Scope", "Scope").CanApplyAPI("NexusImuAPI")
        """,
    )


def assert_same(value, default):
    if np.asarray(default).dtype.kind == "f":
        np.testing.assert_allclose(np.ravel(value), default, rtol=1e-6)
    else:
        assert value == (list(default) if isinstance(default, tuple) else default)


@pytest.mark.parametrize("prim_type", OMNI_MODELS)
def test_applying_a_model_gives_the_declared_defaults(applied, prim_type):
    config_type = OMNI_MODELS[prim_type]
    prim = applied[config_type.api_schema]
    assert "OmniSensorAPI" in prim["schemas"]
    for name, default in config_type.model_construct().flat().items():
        assert_same(prim["values"][config_type.describe(name).usd_name], default)


def test_all_eighteen_vehicle_schemas_apply_with_their_roles_and_defaults(applied):
    assert len(SCHEMAS) == 18
    assert applied["NexusPx4API_1"]["schemas"] == ["NexusPx4API_1", "NexusControllerRoleAPI"]
    for name, schema in SCHEMAS.items():
        assert applied[name]["schemas"] == [name, *schema.built_ins]
        for item in schema.attributes:
            assert_same(applied[name]["values"][item.usd_name], item.default)


def test_a_lidar_authored_with_apply_api_is_placed_by_usd_and_read_by_us():
    result = run_python(
        """
        from pxr import Usd, UsdGeom
        stage = Usd.Stage.CreateInMemory()
        lidar = stage.DefinePrim("/Lidar", "OmniLidar")
        lidar.ApplyAPI("OmniSensorGenericLidarWpmAPI")
        lidar.ApplyAPI("OmniSensorGenericLidarWpmFiringPatternAPI", "p002")
        lidar.GetAttribute("omni:sensor:LidarWpm:firingPattern:p002:fireTimeNs").Set([7] * 128)
        UsdGeom.Xformable(lidar).AddTranslateOp().Set((1, 2, 3))

        from wpm_ros import Simulation
        config = Simulation(stage, device="cpu").config("/Lidar")
        result = UsdGeom.XformCache().GetLocalToWorldTransform(lidar)[3], config["firingPattern.p002.fireTimeNs"]
        """,
        PXR_PLUGINPATH_NAME=str(resource_path("usd_plugin")),
    )
    assert result == [[1, 2, 3, 1], [7] * 128]


@pytest.mark.parametrize(
    "before",
    ["", "import wpm_ros; wpm_ros.register_schemas()"],
    ids=["stage opened before the import", "plugin registered"],
)
def test_the_reader_does_not_depend_on_the_plugin(tmp_path, before):
    (tmp_path / "scene.usda").write_text(HAND_WRITTEN)
    result = run_python(
        before,
        f"from pxr import Usd; stage = Usd.Stage.Open({str(tmp_path / 'scene.usda')!r})",
        """
        from wpm_ros.engine.engine import Engine
        from wpm_ros.engine.loading import load
        model = Engine(load(stage), device="cpu").sensor("/Robot/Lidar").model
        config = model.config
        result = model.poses([0])[0, 0, :3, 3], config.farRangeM, config.frameLimit, list(config.firingPattern)
        """,
    )
    assert result == [[1, 2, 3], 42, -1, ["p001"]]


def test_registering_too_late_says_so():
    result = run_python(
        """
        from pxr import Usd
        Usd.Stage.CreateInMemory().DefinePrim("/World", "Xform")
        import wpm_ros
        try:
            wpm_ros.register_schemas()
        except RuntimeError as error:
            result = str(error)
        """
    )
    assert "before opening any stage" in result


def test_a_family_that_another_plugin_provides_is_left_to_it(tmp_path):
    for file in resource_path("usd_plugin", "nexus").iterdir():
        text = file.read_text().replace("WpmRos", "Other").replace("wpm_ros_", "other_")
        (tmp_path / file.name).write_text(text.replace("nexus:accNoise = 0.02", "nexus:accNoise = 0.5"))
    result = run_python(
        """
        import wpm_ros
        from pxr import Usd
        wpm_ros.register_schemas()
        stage = Usd.Stage.CreateInMemory()
        imu, lidar = stage.DefinePrim("/Imu", "Sphere"), stage.DefinePrim("/Lidar", "OmniLidar")
        imu.ApplyAPI("NexusImuAPI")
        result = imu.GetAttribute("nexus:accNoise").Get(), lidar.ApplyAPI("OmniSensorGenericLidarWpmAPI")
        """,
        PXR_PLUGINPATH_NAME=str(tmp_path),
    )
    assert result == [0.5, True]
