import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from imported_scenes import sdf_world, still_model, write
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.engine.top_view import draw_top_view, save_top_view
from wpm_ros.scene.floor_plan import cut_below

ROBOT = """<robot name="r"><link name="base"><visual><geometry><box size="1 1 0.2"/></geometry></visual></link>
  <gazebo reference="base"><sensor name="imu" type="imu"/></gazebo></robot>"""


def test_a_cut_keeps_what_is_below_it():
    section = cut_below(np.array([[[0, 0, 0], [4, 0, 4], [0, 4, 4]], [[0, 0, 2], [1, 0, 2], [0, 1, 2]]], float), 1)
    assert np.unique(section.polygons.reshape(-1, 3), axis=0).tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 1]]
    assert section.outlines.tolist() == [[[1, 0], [0, 1]]]


def test_the_roof_hides_neither_the_crate_nor_the_robot_nor_the_marks(tmp_path):
    ground = still_model("<plane><size>500 500</size></plane>", name="ground")
    hall = still_model("<box><size>10 8 4</size></box>", name="hall", pose="0 0 2 0 0 0")
    crate = still_model("<box><size>1 1 0.4</size></box>", name="crate", pose="3 2 0.2 0 0 0")
    world = sdf_world(tmp_path / "a.world", ground + hall + crate)
    engine = Engine(load(world, robot=write(tmp_path / "r.urdf", ROBOT), robot_pose=(-2, -1, 0, 0)), device="cpu")
    canvas = FigureCanvasAgg(Figure())
    axes = canvas.figure.subplots()
    draw_top_view(axes, engine, 0, paths={"path": [[-4, 3, 0], [0, 3, 0]]}, points={"contact $": (2, -3)})
    canvas.draw()

    def color(x, y):
        column, row = axes.transData.transform((x, y)).astype(int)
        return np.asarray(canvas.buffer_rgba())[-1 - row, column, :3].astype(int)

    assert axes.get_xlim() == pytest.approx((-5.5, 5.5))
    assert color(3.2, 2).sum() > color(0, 1).sum() + 200
    assert color(-2.3, -1.1).tolist() == [0xFF, 0x9F, 0x1C]
    assert color(-2, 3).argmax() == 1 and color(2, -3).tolist() == [0xFF, 0x4D, 0x6D]


def test_an_empty_world_with_an_empty_path_can_be_saved(tmp_path):
    engine = Engine(load(sdf_world(tmp_path / "a.world", "")), device="cpu")
    save_top_view(tmp_path / "a.png", engine, 0, paths={"path": []})
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
