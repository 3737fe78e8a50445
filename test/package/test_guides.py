"""Runs the files of the guides to one's own scene and sensor, as they are printed."""

import re

import numpy as np
import pytest

from generators import ROOT
from wpm_ros import Simulation
from wpm_ros.cli.main import main
from wpm_ros.scene.material_ids import pack

GUIDES = "".join((ROOT / "docs/guides" / name).read_text("utf-8") for name in ("own-scene.md", "own-sensor.md"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Each block is saved under the file name that introduces it."""
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"`(\w+\.(?:usda|yaml))`.*?```(?:usda|yaml)\n(.*?)```", GUIDES, re.DOTALL):
        (tmp_path / name).write_text(text)


def first_scan(*scene, rig):
    with Simulation(list(scene), rig=rig, device="cpu", strict=True) as sim:
        return next(frame for frame in sim.step(0.1) if "Coordinates" in frame)


@pytest.mark.parametrize("rig", ["rig.yaml", "fast.yaml", "quad.yaml"])
def test_every_rig_passes_the_check_with_no_warning(rig, capsys):
    assert main(["check", "hall.usda", "labels.usda", "--rig", rig]) == 0
    assert capsys.readouterr().out.endswith("0 errors, 0 warnings\n")


def test_check_prints_what_the_guide_shows(capsys):
    main(["check", "hall.usda", "--rig", "rig.yaml"])
    assert f"```text\n{capsys.readouterr().out}```" in GUIDES


def test_the_second_file_makes_the_crate_bright():
    scan = first_scan("hall.usda", "labels.usda", rig="rig.yaml")
    on_crate = scan["MaterialId"] == pack("aluminum", flags=["retroreflective"])
    assert np.median(scan["Intensity"][on_crate]) > 5 * scan["Intensity"][~on_crate].max()


def test_the_datasheet_lidar_sees_through_its_housing_with_the_stated_noise():
    scan = first_scan("hall.usda", rig="quad.yaml")
    azimuths, elevations, ranges = scan["Coordinates"].T
    ahead = np.abs(azimuths) < 15
    errors = ranges[ahead] - 8 / np.cos(np.radians(azimuths[ahead])) / np.cos(np.radians(elevations[ahead]))
    assert len(errors) == pytest.approx(4 * 30 / 0.25, abs=4)
    assert abs(errors.mean()) < 0.003 and errors.std() == pytest.approx(0.015, rel=0.15)
