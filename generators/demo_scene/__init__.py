"""The generated layers of the demo. The robot and its sensors are written by hand, in resource/demo/demo.usda."""

from pxr import Usd

from generators.demo_scene import motion, plaza
from generators.demo_scene.builder import Builder


def files() -> dict[str, str]:
    scenery = Builder("A town square with no sensors in it.", motion.LOOP_S)
    plaza.build(scenery)
    drive = Builder("One lap of the square for /World/Robot, from rest to rest.", motion.LOOP_S)
    drive.animate(drive.stage.OverridePrim("/World/Robot"), motion.robot_drive())
    return {"plaza.usda": _text(scenery.stage), "drive.usda": _text(drive.stage)}


def _text(stage: Usd.Stage) -> str:
    return stage.GetRootLayer().ExportToString().rstrip() + "\n"
