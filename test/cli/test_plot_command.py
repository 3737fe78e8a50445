import numpy as np
from PIL import Image

from imported_scenes import sdf_world, still_model, write
from wpm_ros.cli.main import main

ROBOT = """<robot name="r"><link name="base"><visual><geometry><box size="1 1 0.2"/></geometry></visual></link>
  <gazebo reference="base"><sensor name="imu" type="imu"/></gazebo></robot>"""


def test_the_robot_is_drawn_from_above_on_the_left(tmp_path):
    world = sdf_world(tmp_path / "a.world", still_model("<box><size>4 4 4</size></box>"))
    robot, picture = write(tmp_path / "r.urdf", ROBOT), tmp_path / "a.png"
    assert main(["plot", str(world), "--robot", str(robot), "--device", "cpu", "-o", str(picture)]) == 0
    pixels = np.asarray(Image.open(picture))[..., :3]
    _, columns = np.nonzero((pixels == (0xFF, 0x9F, 0x1C)).all(-1))
    assert len(columns) > 3000 and columns.max() < 800
