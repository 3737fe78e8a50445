"""Sensors as people write them by hand, and as Isaac Sim saves them."""

from dataclasses import astuple

import numpy as np
import pytest

from wpm_ros.core.errors import ConfigError
from wpm_ros.engine.loading import load
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig

WPM, CORE = LidarConfig.api_schema, CoreLidarConfig.api_schema
LEVEL = 'float3 xformOp:rotateXYZ = (90, 0, -90); uniform token[] xformOpOrder = ["xformOp:rotateXYZ"]'


def prim(*lines, name="L", kind="OmniLidar", schemas=(WPM,), pose=LEVEL):
    """In `lines`, W: and C: stand for the two lidars' namespaces."""
    body = "\n".join([*lines, pose]).replace(" W:", f" {LidarConfig.usd_prefix}")
    body = body.replace(" C:", f" {CoreLidarConfig.usd_prefix}")
    return f'def {kind} "{name}" (apiSchemas = {list(schemas)})\n{{\n{body}\n}}\n'


def product(cameras, source="PointCloud", channels='token[] channels = ["Intensity"]', name="P"):
    targets = ", ".join(f"</{camera}>" for camera in cameras.split())
    variable = f'def RenderVar "V"\n{{\nstring sourceName = "{source}"\n{channels}\n}}'
    return f'def RenderProduct "{name}"\n{{\nrel camera = [{targets}]\nrel orderedVars = <V>\n{variable}\n}}\n'


class Found:
    def __init__(self, path):
        loaded = load(path)
        self.wpm, self.core = (
            [astuple(found.definition) for found in loaded.sensors if found.kind.config_type is config_type]
            for config_type in (LidarConfig, CoreLidarConfig)
        )
        problems = loaded.problems[len(loaded.scene.problems) :]
        self.messages = [problem.message for problem in problems]
        self.severities = [problem.severity for problem in problems]

    @property
    def config(self):
        [(_, _, values, _)] = self.wpm + self.core
        return (LidarConfig if self.wpm else CoreLidarConfig).from_flat(values)


@pytest.fixture
def find(tmp_path):
    def find(*prims):
        path = tmp_path / "scene.usda"
        path.write_text('#usda 1.0\n(\nmetersPerUnit = 1\nupAxis = "Z"\n)\n' + "".join(prims))
        return Found(path)

    return find


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("float W:nearRangeM = 0.1", "nearRangeM", 0.1),
        ("double W:nearRangeM = 0.1", "nearRangeM", 0.1),
        ("int W:farRangeM = 50", "farRangeM", 50),
        ("float W:maxReturns = 3", "maxReturns", 3),
        ("int W:instantLidar = 1", "instantLidar", True),
        ('string W:scanType = "solidState"', "scanType", "solidState"),
        (f"int[] W:firingPattern:p001:channelId = {[7] * 128}", "firingPattern.p001.channelId", (7,) * 128),
        ("float omni:sensor:frameRate = 20", "frameRate", (20, 1)),
        ("int2 omni:sensor:frameRate = (20, 1)", "frameRate", (20, 1)),
        ("uint omni:sensor:frameLimit = 0", "frameLimit", -1),
        ("int omni:sensor:frameLimit = 0", "frameLimit", 0),
        ("rel wpm:ignore_prims = </L>", "ignore_prims", ("/L",)),
        ('string wpm:body:follow_frame = "mount"', "farRangeM", 200),
    ],
)
def test_another_type_gives_the_intended_value_in_silence(find, line, name, value):
    found = find(prim(line))
    assert (found.config.flat()[name], found.messages) == (value, [])


@pytest.mark.parametrize(
    ("text", "name", "value", "message"),
    [
        (prim('token W:scanType = "SOLID_STATE"'), "scanType", "solidState", "'SOLID_STATE' is read as 'solidState'"),
        (prim('token W:outputFrameOfReference = "world"'), "outputFrameOfReference", "WORLD", "is read as 'WORLD'"),
        (prim('string omni:sensor:modelName = "LidarWPM"'), "modelName", "LidarWpm", "is read as 'LidarWpm'"),
        (prim("float W:farRangeM = 9", schemas=()), "farRangeM", 9, f'need "{WPM}" in its apiSchemas'),
        (prim("float W:farRangeM = 9", schemas=[WPM + "_2"]), "farRangeM", 9, "read as version 1"),
        (prim("float omni:sensor:tickRate = 5"), "frameRate", (5, 1), "tickRate is taken as the frame rate"),
        (prim("float W:farRange = 9"), "farRangeM", 200, "did you mean omni:sensor:LidarWpm:farRangeM?"),
        (prim("float W:FarRangeM = 9"), "farRangeM", 200, "did you mean omni:sensor:LidarWpm:farRangeM?"),
        (prim("float omni:sensor:farRangeM = 9"), "farRangeM", 200, "did you mean omni:sensor:LidarWpm:farRangeM?"),
        (prim("float C:farRangeM = 9"), "farRangeM", 200, "did you mean omni:sensor:LidarWpm:farRangeM?"),
        (prim("float W:frameRate = 5"), "frameRate", (10, 1), "did you mean omni:sensor:frameRate?"),
        (prim("float W:range_noise_m = 1"), "range_noise_m", 0, "did you mean wpm:range_noise_m?"),
        (prim("float[] W:firingPattern:azimuthDeg = [0]"), "maxReturns", 2, "LidarWpm:firingPattern:p001:azimuthDeg?"),
        (
            prim("float[] W:firingPattern:p002:azimuthDeg = [0]", "float[] W:firingPattern:p002:elevationDeg = [0]"),
            *("maxReturns", 2, 'add "OmniSensorGenericLidarWpmFiringPatternAPI:p002" to the prim\'s apiSchemas'),
        ),
        (prim(pose=""), "axes", "camera", "looks straight down"),
    ],
)
def test_a_slip_gives_one_message_with_the_fix(find, text, name, value, message):
    found = find(text)
    assert found.wpm and found.config.flat()[name] == value
    assert len(found.messages) == 1 and message in found.messages[0]


@pytest.mark.parametrize("axes", ["camera", "ros"])
def test_stating_the_axes_silences_the_warning_about_looking_down(find, axes):
    assert find(prim(f'token wpm:axes = "{axes}"', pose="")).messages == []


def test_a_value_that_cannot_be_mended_is_refused_by_name(find):
    with pytest.raises(ConfigError, match="scanType: should be 'rotary' or 'solidState', not 'flash'"):
        assert find(prim('token W:scanType = "flash"')).config


def test_version_one_suffixes_are_the_schemas_themselves(find):
    found = find(prim(schemas=[WPM + "_1", "OmniSensorGenericLidarWpmFiringPatternAPI_1:p002"]))
    assert (list(found.config.firingPattern), found.messages) == (["p001", "p002"], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (prim(schemas=()), None),
        (prim(schemas=[CORE, WPM]), None),
        (prim('string omni:sensor:modelName = "LidarCore"'), None),
        (prim('string omni:sensor:modelName = "Mine"', schemas=[CORE]), "is neither"),
        (prim('string omni:sensor:modelName = "Mine"', "float W:farRangeM = 9"), 'modelName = "LidarWpm"'),
    ],
)
def test_any_other_name_or_none_is_a_core_lidar(find, text, message):
    found = find(text)
    assert (len(found.wpm), len(found.core)) == (0, 1)
    assert [message in each for each in found.messages] == [True] * bool(message)


@pytest.mark.parametrize("firing_rate", ["reportRateBaseHz", "patternFiringRateHz"])
def test_isaac_sims_names_and_axes(find, firing_rate):
    lines = (
        'string omni:sensor:modelName = "OS1"; string omni:sensor:modelVersion = "1.0.0"',
        f"float omni:sensor:tickRate = 60; uint C:scanRateBaseHz = 20; uint C:{firing_rate} = 20480",
        "bool C:skipDroppingInvalidPoints = 1; uint C:numberOfEmitters = 128; float C:aspectRatio = 1",
        "float[] C:originErrorStd = [0, 0, 0]; float[] C:emitterState:s001:focalSlope = [2]",
    )
    found = find(prim(*lines, schemas=[CORE], pose=""))
    optics, table = found.config.compile()
    assert (optics.timing().rate, optics.includeInvalidPoints, optics.axes) == (20, True, "ros")
    assert np.bincount(table.rings).tolist() == [1024] * 128
    assert found.messages == []


def test_one_warning_lists_all_that_a_core_lidar_loses(find):
    lines = (
        'float C:avgPowerW = 0.002; token C:rayType = "UNIFORM_BEAM"; float[] C:originErrorStd = [0, 0.1, 0]',
        "uint C:scanRateBaseHz = 20; double2 omni:sensor:frameRate = (5, 1)",
    )
    channels = 'token[] channels = ["Coordinates", "TickState", "HitNormal"]'
    found = find(prim(*lines, schemas=[CORE]), product("L", channels=channels))
    [message] = found.messages
    assert all(name in message for name in ("avgPowerW", "UNIFORM_BEAM", "originErrorStd", "HitNormal", "frameRate"))
    assert found.core[0][3] == (("Coordinates", "FiringPatternIndex"),)
    assert found.config.frameRate == (5, 1)


def test_a_firing_rate_of_zero_is_refused(find):
    with pytest.raises(ConfigError, match="rotPatternFiringResDeg"):
        assert find(prim("uint C:reportRateBaseHz = 0", schemas=[CORE])).config


@pytest.mark.parametrize(
    ("text", "severity", "message"),
    [
        (prim(kind="OmniRadar", schemas=()), "warning", "is a radar, which is not run"),
        (prim(kind="Lidar", schemas=()), "warning", "is a PhysX lidar, which is not run; put a lidar preset"),
        (prim('token cameraSensorType = "lidar"', kind="Camera", schemas=()), "warning", "a camera-based lidar"),
        (prim(kind="Camera", schemas=["IsaacRtxLidarSensorAPI"]), "warning", "a camera-based lidar"),
        (prim(kind="OmniLiDAR"), "error", "its type is OmniLiDAR (did you mean OmniLidar?)"),
        (prim(kind="Xform"), "error", "its type is Xform"),
    ],
)
def test_sensors_that_do_not_run_are_named(find, text, severity, message):
    found = find(text)
    assert (found.wpm, found.core, found.severities) == ([], [], [severity])
    assert message in found.messages[0]


@pytest.mark.parametrize(
    ("products", "expected", "message"),
    [
        (product("A B"), {"/A": ("/A", "/B")}, None),
        (product("A B", source="pointcloud"), {"/A": ("/A", "/B")}, None),
        (product("A B", channels='string[] channels = ["Intensity"]'), {"/A": ("/A", "/B")}, None),
        (product("A Bb B"), {"/A": ("/A", "/B")}, "there is no prim /Bb"),
        (product("Gone A B"), {"/A": ("/A", "/B")}, "there is no prim /Gone"),
        (product("A B") + product("Viewport", source="LdrColor", name="Q"), {"/A": ("/A", "/B")}, None),
        (product("A") + product("A B", name="Q"), {"/A": ("/A", "/B")}, "those of /Q are used"),
    ],
)
def test_render_products_choose_tiles_and_channels(find, products, expected, message):
    found = find(prim(name="A"), prim(name="B", schemas=()), products)
    assert {path: tiles for path, tiles, _, _ in found.wpm + found.core} == expected
    assert set(found.wpm[0][3]) == {("Intensity",)}
    assert [message in each for each in found.messages] == [True] * bool(message)


def test_a_tile_that_the_chosen_product_leaves_out_runs_alone(find):
    found = find(*(prim(name=name) for name in "ABC"), product("A B"), product("A C", name="Q"))
    assert [tiles for _, tiles, _, _ in found.wpm] == [("/A", "/B"), ("/C",)]


def test_a_render_var_of_another_source_selects_no_channel(find):
    found = find(prim(), product("L", source="GenericModelOutput"))
    assert found.wpm[0][3] == ()
    assert found.messages == ["has no effect: sourceName is 'GenericModelOutput', and /L gives 'PointCloud'"]
