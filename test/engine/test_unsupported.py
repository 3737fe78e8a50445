import pytest

from flattening import stage_of
from wpm_ros.engine.loading import load

RUNS = 'apiSchemas = ["NexusCameraAPI"]'


def camera(*lines, metadata=RUNS, name="C"):
    settings = ['token wpm:axes = "ros"', "bool wpm:free_mount = true"] if metadata else []
    return "\n".join([f'def Camera "{name}" ({metadata}) {{', *settings, *lines, "}\n"])


def product(target="/C", body=""):
    return f'def RenderProduct "P" {{\nrel camera = <{target}>\n{body}\n}}\n'


def warnings(body):
    return [(problem.prim, problem.message) for problem in load(stage_of(body)).problems if problem.severity != "note"]


REPORTED = {
    "a camera with a product": (camera(metadata="") + product(), "/C", "NexusCameraAPI"),
    "a product's size": (camera() + product(body="int2 resolution = (64, 48)"), "/P", "resolution has no effect"),
    "a fisheye": (camera('token cameraProjectionType = "fisheyePolynomial"'), "/C", "cameraProjectionType"),
    "blur": (camera("float fStop = 2", "double shutter:close = 0.5"), "/C", "fStop, shutter:close"),
    "clipping planes": (camera("float4[] clippingPlanes = [(0, 0, 1, 0)]"), "/C", "clippingPlanes"),
    "a contact sensor": ('def IsaacContactSensor "I" {}', "/I", "not run"),
    "a setting on the wrong prim": ('def Cube "B" {\nfloat wpm:temperature = 80\n}', "/B", "wpm:temperature"),
}


@pytest.mark.parametrize(("body", "prim", "words"), REPORTED.values(), ids=REPORTED)
def test_what_is_not_followed_is_reported(body, prim, words):
    [(path, message)] = warnings(body)
    assert path == prim
    assert words in message


HARMLESS = {
    "a camera that nobody asks for": camera("float fStop = 2", metadata=""),
    "a viewport": camera(metadata="", name="OmniverseKit_Persp") + product("/OmniverseKit_Persp"),
    "defaults written out": camera("float fStop = 0", "float4[] clippingPlanes = []", 'token stereoRole = "mono"'),
    "the same size twice": camera("int nexus:width = 64", "int nexus:height = 48")
    + product(body="int2 resolution = (64, 48)"),
}


@pytest.mark.parametrize("body", HARMLESS.values(), ids=HARMLESS)
def test_what_asks_for_nothing_draws_no_warning(body):
    assert warnings(body) == []
