"""A loaded scene is plain data, which holds on to neither the files nor the caller's stage."""

import gc
import types
from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf

from flattening import CENTIMETRES, load, names, ops, placed, stage_of, write

# USD maps an array from a .usdc, and does not copy it, once it has 2 KiB.
COUNT = 600
POINTS = [(index // 3, index % 3, index % 3 // 2) for index in range(COUNT)]
FACES = f"int[] faceVertexCounts = {[3] * (COUNT // 3)}\nint[] faceVertexIndices = {list(range(COUNT))}\n"
BODY = f"""
def Xform "World" {{ {ops(translate={0: (0, 0, 0), 1: (1, 0, 0)})}
    def Mesh "Still" {{\n{FACES}
        point3f[] points = {POINTS}
        normal3f[] normals = {[(1, 0, 0)] * COUNT}
        token visibility.timeSamples = {{0: "inherited", 5: "invisible",}}
    }}
    def Mesh "Waving" {{\n{FACES}
        point3f[] points.timeSamples = {{0: {POINTS}, 1: {[(x, y, z + 1) for x, y, z in POINTS]},}}
    }}
    def PointInstancer "Crowd" {{
        rel prototypes = <M>
        int[] protoIndices = {[0] * COUNT}
        point3f[] positions.timeSamples = {{0: {POINTS}, 1: {POINTS[::-1]},}}
        def Mesh "M" {{WEDGE}}
    }}
    def OmniLidar "Lidar" {{
        float3[] omni:sensor:offsets = {POINTS}
        asset wpm:table = @./table.yaml@
    }}
}}
"""


def usd_objects(scene):
    """Returns the types of USD's objects that can be reached from a scene, through closures and array views too."""
    found, seen, waiting = set(), {}, [scene]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | types.ModuleType):
            continue
        seen[id(item)] = item
        if type(item).__module__.startswith("pxr"):
            found.add(type(item).__name__)
        elif isinstance(item, np.ndarray):
            waiting += [item.base, *(item.flat if item.dtype == object else ())]
        elif isinstance(item, types.FunctionType):
            waiting += [item.__closure__, item.__defaults__]
        else:
            waiting += gc.get_referents(item)
    return found


@pytest.mark.parametrize("with_another", [False, True])
def test_a_file_is_closed_once_it_is_read(tmp_path, with_another):
    path = tmp_path / "scene.usdc"
    stage_of(BODY).GetRootLayer().Export(str(path))
    source = [write(tmp_path / "first.usda", "", CENTIMETRES), path] if with_another else path
    gc.disable()  # Whether a file is open must not depend on when the collector runs.
    try:
        scene = load(source)
        assert usd_objects(scene) == set()
        assert not Sdf.Layer.Find(str(path))
        assert str(path) not in Path("/proc/self/maps").read_text()
    finally:
        gc.enable()


def test_emptying_the_callers_stage_changes_nothing():
    stage = stage_of(BODY)
    expected = load(BODY)
    scene = load(stage)
    stage.GetRootLayer().Clear()
    assert names(scene) == names(expected)
    assert np.array_equal(placed(scene, 0.5), placed(expected, 0.5))
