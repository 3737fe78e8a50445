"""`wpm map`, against areas in closed form and by way of the importer of Nav2 maps."""

import numpy as np
import pytest
import yaml
from PIL import Image

from wpm_ros.cli.main import main
from wpm_ros.scene.occupancy import touched_cells

OCCUPIED, UNKNOWN, FREE = 0, 205, 254


def world(folder, **boxes):
    """Writes a world of boxes, each given as its pose and its size, on a floor."""
    boxes["floor"] = "0 0 -0.5 0 0 0", "50 50 1"
    models = "".join(
        f'<model name="{name}"><static>true</static><pose>{pose}</pose><link name="link"><visual name="shape">'
        f"<geometry><box><size>{size}</size></box></geometry></visual></link></model>"
        for name, (pose, size) in boxes.items()
    )
    (folder / "yard.sdf").write_text(f'<sdf version="1.9"><world name="yard">{models}</world></sdf>')
    return folder / "yard.sdf"


def mapped(scene, *options):
    """Returns the shades, with the least y first, and the x and y of each cell's centre."""
    output = scene.with_name(f"{scene.stem}_map.yaml")
    assert main(["map", str(scene), "-o", str(output), "--strict", *map(str, options)]) == 0
    keys = yaml.safe_load(output.read_text())
    shades = np.array(Image.open(output.with_name(keys["image"])))[::-1]
    y, x = (np.indices(shades.shape) + 0.5) * keys["resolution"]
    return shades, x + keys["origin"][0], y + keys["origin"][1]


def test_only_what_is_between_the_heights_is_occupied(tmp_path):
    scene = world(
        tmp_path,
        crate=("2 1 0.15 0 0 0", "1 0.5 0.3"),
        pillar=("-2 -1 1 0 0 0", "1 1 2"),
        table_top=("0 2 0.8 0 0 0", "1 1 0.1"),
        mat=("0 -2 0.01 0 0 0", "1 1 0.02"),
    )
    shades, x, y = mapped(scene)
    from_pillar = np.maximum(abs(x + 2), abs(y + 1))
    expected = np.where((from_pillar < 0.5) | ((abs(x - 2) < 0.5) & (abs(y - 1) < 0.25)), OCCUPIED, FREE)
    expected[from_pillar < 0.45] = UNKNOWN
    assert (shades == expected).all()


def test_a_slope_is_occupied_from_where_it_rises_past_the_lower_height(tmp_path):
    shades, x, _ = mapped(world(tmp_path, ramp=(f"3 0 0 0 {-np.arctan(0.1)} 0", "6 1 0.0001")), "--resolution", 0.03)
    assert x[shades == OCCUPIED].min() == pytest.approx(4, abs=0.016)


def test_a_map_survives_the_importer(tmp_path):
    is_wall = np.zeros((30, 40), bool)
    is_wall[[2, 27], 2:38] = is_wall[2:28, [2, 37]] = is_wall[2:20, 11] = is_wall[10:28, 25] = is_wall[5, 30] = True
    Image.fromarray(np.where(is_wall, 0, 254).astype(np.uint8)[::-1]).save(tmp_path / "office.png")
    keys = "image: office.png\nresolution: 0.05\norigin: [99, -1, 0]\nnegate: 0\noccupied_thresh: 0.65\n"
    (tmp_path / "office.yaml").write_text(keys)
    shades, _, _ = mapped(tmp_path / "office.yaml", "--bounds", 99, -1, 101, 0.5, "--start", 99.3, -0.7)
    expected = np.full(is_wall.shape, UNKNOWN)
    expected[2:28, 2:38] = FREE
    assert (shades == np.where(is_wall, OCCUPIED, expected)).all()


def test_a_triangle_marks_the_cells_that_dense_samples_of_it_fall_in():
    random = np.random.default_rng(0)
    weights = np.array([(a, b, 300 - a - b) for a in range(301) for b in range(301 - a)]) / 300
    for corners in random.uniform(0, 12, (30, 3, 2)):
        touched = touched_cells(corners[None], (12, 12))
        samples = weights @ corners
        columns, rows = samples[(abs(samples % 1 - 0.5) < 0.49).all(1)].astype(int).T
        assert touched[rows, columns].all()
        centres = np.argwhere(touched)[:, ::-1] + 0.5
        assert abs(centres[:, None] - samples[::3]).max(2).min(1).max() < 0.6


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--start", "2", "0"], "is occupied"),
        (["--heights", "3", "4"], "nothing stands"),
        (["--heights", "1", "0"], "lower one first"),
        (["--bounds", "1", "1", "3", "3"], "outside the bounds"),
        (["--bounds", "0", "0", "1e6", "1e6"], "the limit"),
        (["--resolution", "0"], "--resolution"),
    ],
)
def test_a_useless_map_is_refused(tmp_path, capsys, options, reason):
    scene = world(tmp_path, crate=("2 0 0.15 0 0 0", "1 1 0.3"))
    assert main(["map", str(scene), "-o", str(tmp_path / "map.yaml"), *options]) == 1
    assert reason in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [scene]


def test_an_existing_image_is_kept(tmp_path):
    (tmp_path / "map.pgm").write_text("mine")
    assert main(["map", str(world(tmp_path, crate=("2 0 0 0 0 0", "1 1 1"))), "-o", str(tmp_path / "map.yaml")]) == 1
    assert (tmp_path / "map.pgm").read_text() == "mine"
