import numpy as np
import pytest
from PIL import Image

from imported_scenes import triangles, write
from wpm_ros import SceneError
from wpm_ros.cli.main import main
from wpm_ros.engine.loading import load

KEYS = {"image": "a.png", "resolution": 1, "origin": [0, 0, 0], "negate": 0, "occupied_thresh": 0.65}


def write_map(folder, pixels, **keys):
    Image.fromarray(np.array(pixels, np.uint8)).save(folder / "a.png")
    return write(folder / "a.yaml", "".join(f"{key}: {value}\n" for key, value in (KEYS | keys).items()))


def wall_tops(path):
    corners = triangles(path)
    return corners[(corners[..., 2] == 2).all(1)][..., :2]


def area(corners):
    return np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / 2


def test_the_origin_is_the_lower_left_corner_and_the_yaw_turns_about_it(tmp_path):
    path = write_map(tmp_path, [[255, 255, 0], [255, 255, 255]], resolution=0.5, origin=[10, 20, np.pi / 2])
    corners = wall_tops(path).reshape(-1, 2)
    assert [*corners.min(0), *corners.max(0)] == pytest.approx([9, 21, 9.5, 21.5])
    scene = load(path).scene
    assert scene.world_axes == "enu" and scene.class_names == ("", "floor", "wall")


@pytest.mark.parametrize(
    ("keys", "columns"),
    [
        ({}, [0, 1]),
        ({"occupied_thresh": 0.5}, [0, 1, 2]),
        ({"negate": "true"}, [3, 4]),
        ({"mode": "Scale"}, [0, 1]),
        ({"mode": "raw", "negate": 1}, [1, 2]),
    ],
)
def test_which_pixels_are_walls(tmp_path, keys, columns):
    tops = wall_tops(write_map(tmp_path, [[0, 80, 100, 205, 255]], **keys))
    assert (tops[..., 0].min(), tops[..., 0].max()) == (columns[0], columns[-1] + 1)
    assert area(tops) == pytest.approx(len(columns))


def test_a_transparent_pixel_is_unknown(tmp_path):
    assert area(wall_tops(write_map(tmp_path, [[[0, 0, 0, 255], [0, 0, 0, 0]]], mode="scale"))) == 1


def test_walls_are_merged_and_cover_exactly_the_occupied_pixels(tmp_path):
    room = np.pad(np.full((50, 70), 255), 2)
    assert len(wall_tops(write_map(tmp_path, room))) == 2 * 4
    noise = np.random.default_rng(0).integers(0, 2, (30, 30)) * 255
    tops = wall_tops(write_map(tmp_path, noise))
    columns, rows = tops.mean(1).astype(int).T
    assert area(tops) == pytest.approx((noise == 0).sum()) and not noise[::-1][rows, columns].any()


def test_an_empty_map_is_a_floor(tmp_path):
    assert triangles(write_map(tmp_path, [[255]]))[..., 2].max() == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resolution": 0}, "a.yaml: resolution: "),
        ({"origin": [0, 0]}, "a.yaml: origin: "),
        ({"occupied_thresh": 65}, "a.yaml: occupied_thresh: "),
        ({"mode": "binary"}, "a.yaml: mode: "),
        ({"image": "gone.pgm"}, "gone.pgm: No such file"),
        ({"image": "a.yaml"}, "not a PNG, PGM"),
        ({"image": "short.pgm"}, "short.pgm: it cannot be read as an image"),
        ({"image": "huge.pgm"}, "12,000 by 12,000 pixels; the limit"),
    ],
)
def test_a_bad_map_is_refused(tmp_path, keys, message):
    write(tmp_path / "short.pgm", b"P5 9 9 255 a")
    write(tmp_path / "huge.pgm", b"P5 12000 12000 255 a")
    with pytest.raises(SceneError, match=message):
        load(write_map(tmp_path, [[0]], **keys))


def test_a_rig_given_as_a_scene_is_told_where_it_goes(tmp_path, capsys):
    assert main(["check", str(write(tmp_path / "rig.yaml", "sensors: []"))]) == 1
    assert "a rig goes after --rig" in capsys.readouterr().err
