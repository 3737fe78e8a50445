"""The view that `wpm run --rviz-config` writes. Property names are those of rviz2 14.1.5's source."""

import pytest
import yaml

from driver_kit import add_fan, run_wpm
from stages import saved, wall_stage

RIG = """
bases:
  - {name: base_link, xyz: [-8, 3, 0], cmd_vel_topic: cmd_vel}
  - {name: mast, parent: base_link}
sensors:
  - {name: lidar, preset: velodyne_vlp16, parent: mast}
  - {name: hesai, preset: velodyne_vlp16, overrides: {point_layout: hesai}}
  - {name: ouster, preset: velodyne_vlp16, overrides: {point_layout: ouster}}
  - {name: raw, preset: velodyne_vlp16, overrides: {intensityProcessing: raw}}
  - {name: scanner, preset: sick_microscan3}
  - {name: radar, preset: radar_77ghz}
  - {name: sonar, preset: ultrasonic_ranger}
  - {name: camera, preset: camera}
  - {name: thermal, preset: thermal_camera}
  - {name: imu, preset: imu}
"""
IMAGES = {"/r/camera/image", "/r/camera/depth", "/r/thermal/image", "/r/thermal/radiance"}


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    stage = wall_stage(folder / "scene.usda")
    add_fan(stage, "/World/Fixed")
    add_fan(stage, "/World/Invalid", farRangeM=-1.0)
    (folder / "rig.yaml").write_text(RIG)
    ros_args = ["--ros-args", "-r", "__ns:=/r", "-r", "/r/scanner/scan:=/scan", "-p", "world_frame:=site"]
    done = run_wpm("run", saved(stage), "--rig", folder / "rig.yaml", "--rviz-config", folder / "a.rviz", *ros_args)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load((folder / "a.rviz").read_text())


@pytest.fixture
def displays(view):
    return {item["Topic"]["Value"]: item for item in view["Visualization Manager"]["Displays"] if "Topic" in item}


def test_each_topic_that_rviz_can_draw_has_a_display_under_its_remapped_name(view, displays):
    clouds = {f"/r/{name}/points" for name in ("fixed", "lidar", "hesai", "ouster", "raw", "scanner", "radar")}
    others = {"/r/wpm/scene", "/r/fixed/scan", "/scan", "/r/sonar/m001/range"}
    assert {topic for topic, item in displays.items() if item["Enabled"]} == clouds | others
    assert {topic for topic, item in displays.items() if not item["Enabled"]} == IMAGES
    assert view["Visualization Manager"]["Global Options"]["Fixed Frame"] == "site"


def test_only_depth_has_a_fixed_grey_scale(displays):
    assert {topic for topic in IMAGES if not displays[topic].get("Normalize Range", True)} == {"/r/camera/depth"}
    assert (displays["/r/camera/depth"]["Min Value"], displays["/r/camera/depth"]["Max Value"]) == (0, 40)


@pytest.mark.parametrize(
    ("name", "channel", "top"),
    [("lidar", "intensity", 0.6), ("hesai", "intensity", 60), ("ouster", "reflectivity", 60)],
)
def test_a_lidars_colours_span_ordinary_surfaces_in_the_units_of_its_layout(displays, name, channel, top):
    cloud = displays[f"/r/{name}/points"]
    assert (cloud["Color Transformer"], cloud["Channel Name"]) == ("Intensity", channel)
    assert (cloud["Autocompute Intensity Bounds"], cloud["Min Intensity"], cloud["Max Intensity"]) == (False, 0, top)


def test_raw_intensity_keeps_automatic_bounds(displays):
    assert displays["/r/raw/points"]["Autocompute Intensity Bounds"]


def test_a_radar_is_flat_white(displays):
    radar = displays["/r/radar/points"]
    assert (radar["Color Transformer"], radar["Color"]) == ("FlatColor", "255; 255; 255")


def test_the_view_follows_the_robot_and_not_a_fixed_sensor(view):
    assert view["Visualization Manager"]["Views"]["Current"]["Target Frame"] == "base_link"


def test_the_near_plane_is_far_enough_to_tell_paint_from_the_road(view):
    assert view["Visualization Manager"]["Views"]["Current"]["Near Clip Distance"] == 0.5


def test_topic_names_get_most_of_the_displays_panel(view):
    panel = next(item for item in view["Panels"] if item["Name"] == "Displays")
    assert panel["Property Tree Widget"]["Splitter Ratio"] == 0.7


def panel_record(name, *, is_open):
    """How Qt's saved state starts a dock widget: a tag, the name as a QString, and whether it is shown."""
    return f"fb{2 * len(name):08x}{name.encode('utf-16-be').hex()}{is_open:02x}"


def test_the_time_panel_is_alone_on_the_bottom_edge(view):
    window = view["Window Geometry"]
    edge, size, one_in_a_row = "00000003", f"{1400:08x}{60:08x}", "fc0100000001"
    assert edge + size + one_in_a_row + panel_record("Time", is_open=True) in window["QMainWindow State"]
    assert (window["Hide Left Dock"], window["Hide Right Dock"]) == (False, False)


def test_every_images_panel_is_closed_so_that_no_camera_is_traced(view, displays):
    for topic in IMAGES:
        assert panel_record(displays[topic]["Name"], is_open=False) in view["Window Geometry"]["QMainWindow State"]


def test_qt_restores_a_wide_view_and_opens_images_on_the_right(view):
    widgets = pytest.importorskip("PyQt5.QtWidgets", reason="PyQt5 is not installed")
    from PyQt5.QtCore import Qt

    application = widgets.QApplication(["test", "-platform", "offscreen"])
    window = widgets.QMainWindow()
    window.setCentralWidget(widgets.QWidget())
    toolbar = window.addToolBar("Tools")
    toolbar.setObjectName("Tools")
    # rviz2 makes every panel on the left, and then restores the state.
    panels = {name: widgets.QDockWidget(name, objectName=name) for name in (*IMAGES, "Displays", "Time")}
    for panel in panels.values():
        panel.setWidget(widgets.QWidget())
        window.addDockWidget(Qt.LeftDockWidgetArea, panel)
    window.resize(view["Window Geometry"]["Width"], view["Window Geometry"]["Height"])
    assert window.restoreState(bytes.fromhex(view["Window Geometry"]["QMainWindow State"]))
    window.show()
    application.processEvents()
    assert {name for name, panel in panels.items() if panel.isVisible()} == {"Displays", "Time"}
    assert toolbar.isVisible()
    assert window.dockWidgetArea(panels["Time"]) == Qt.BottomDockWidgetArea
    assert window.centralWidget().width() > 1000 and window.centralWidget().height() > 750
    panels["/r/camera/depth"].show()
    application.processEvents()
    assert window.dockWidgetArea(panels["/r/camera/depth"]) == Qt.RightDockWidgetArea
    assert window.centralWidget().width() > 700


def test_a_scene_in_the_place_of_the_views_file_is_not_overwritten(tmp_path):
    scene = saved(wall_stage(tmp_path / "scene.usda"))
    done = run_wpm("run", "--rviz-config", scene, scene)
    assert done.returncode == 2 and "should end in .rviz" in done.stderr
    assert (tmp_path / "scene.usda").read_text().startswith("#usda")
