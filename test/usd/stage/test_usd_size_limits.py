import subprocess
import sys

from flattening import usda

REFUSALS = """
import resource, sys
from wpm_ros.core.errors import SceneError
from wpm_ros.sensors.kinds import SENSOR_PATTERNS
from wpm_ros.usd import open_stage, read_scene

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for path in sys.argv[1:]:
    try:
        read_scene(open_stage(path), "scene", SENSOR_PATTERNS)
    except SceneError as error:
        print(error)
"""


def test_scenes_past_the_limits_are_refused_before_they_are_built(tmp_path):
    def copies(level):
        return "".join(f'def "C{i}" (instanceable = true; references = </L{level}>) {{}}\n' for i in range(10))

    native = 'class "L0" {\ndef Cube "C" {}\n}\n'
    native += "".join(f'class "L{level + 1}" {{\n{copies(level)}}}\n' for level in range(12)) + copies(12)
    points = 'def Cube "C" {}'
    for _ in range(5):
        arrays = f"int[] protoIndices = {[0] * 100}\npoint3f[] positions = {[(0, 0, 0)] * 100}"
        points = f'def PointInstancer "C" {{\nrel prototypes = <C>\n{arrays}\n{points}\n}}'
    faces = f"int[] faceVertexCounts = [100002]\nint[] faceVertexIndices = {[0] * 100_002}"
    triangles = f'class Mesh "M" {{\n{faces}\n}}\n'
    triangles += "".join(f'def Mesh "M{i}" (references = </M>) {{}}\n' for i in range(501))
    paths = [tmp_path / f"{index}.usda" for index in range(3)]
    for path, body in zip(paths, (native, points, triangles), strict=True):
        path.write_text(usda(body))
    lines = subprocess.run([sys.executable, "-c", REFUSALS, *paths], capture_output=True, text=True, check=True).stdout
    expected = ("prims, counting those inside instances; the", "instances; the limit is 4,000,000", "is 50,000,000")
    for line, words in zip(lines.splitlines(), expected, strict=True):
        assert line.startswith("scene: /")
        assert words in line
