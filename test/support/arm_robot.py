"""A small driven robot with a turret and a lift, as a URDF. Its lidar is 1.2 m from the turret's axis."""

import stages

WHEEL_RADIUS_M, TRACK_M = 0.1, 0.5


def _joint(name, kind, parent, child, xyz, more=""):
    links = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<link name="{child}"/><joint name="{name}" type="{kind}">{links}<origin xyz="{xyz}"/>{more}</joint>'


_UP, _LEFT = '<axis xyz="0 0 1"/>', '<axis xyz="0 1 0"/>'
_LIMIT = '<limit lower="-2" upper="2" effort="1" velocity="1"/>'
_MIMIC = '<mimic joint="lift" multiplier="-2" offset="0.1"/>'
URDF = f"""<robot name="bot">
<link name="base_link"/>
{_joint("left", "continuous", "base_link", "left_wheel", "0 0.25 0.1", _LEFT)}
{_joint("right", "continuous", "base_link", "right_wheel", "0 -0.25 0.1", _LEFT)}
{_joint("pan", "revolute", "base_link", "turret", "0.3 0 0.5", _UP + _LIMIT)}
{_joint("lift", "prismatic", "turret", "mast", "1 0 0", _UP + _LIMIT)}
{_joint("counter", "prismatic", "turret", "weight", "-1 0 0", _UP + _LIMIT + _MIMIC)}
{_joint("mount", "fixed", "mast", "laser", "0.2 0 0")}
<link name="flag"><visual><geometry><box size="0.2 0.2 0.2"/></geometry></visual></link>
<joint name="raise" type="prismatic"><parent link="base_link"/><child link="flag"/><origin xyz="4 0 2"/>
{_UP}{_LIMIT}</joint>
<gazebo reference="laser"><sensor name="lds" type="gpu_lidar">
<topic>scan</topic><gz_frame_id>laser</gz_frame_id><update_rate>10</update_rate>
<lidar><scan><horizontal><samples>3</samples><min_angle>-0.1</min_angle><max_angle>0.1</max_angle></horizontal></scan>
<range><min>0.1</min><max>30</max></range></lidar></sensor>
<sensor name="gyro" type="imu"><topic>imu</topic><gz_frame_id>laser</gz_frame_id><update_rate>50</update_rate></sensor>
</gazebo>
<gazebo><plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
<left_joint>left</left_joint><right_joint>right</right_joint><topic>cmd_vel</topic><odom_topic>odom</odom_topic>
<frame_id>odom</frame_id><child_frame_id>base_link</child_frame_id>
<wheel_separation>{TRACK_M}</wheel_separation><wheel_radius>{WHEEL_RADIUS_M}</wheel_radius></plugin></gazebo>
</robot>"""


def robot_files(folder, *entries):
    """Writes the wall's scene and a rig with a robot for each entry of YAML keys. Returns both paths."""
    (folder / "bot.urdf").write_text(URDF)
    rig = folder / "rig.yaml"
    rig.write_text("robots:\n" + "".join(f"  - {{file: bot.urdf, {entry}}}\n" for entry in entries or ["name: bot"]))
    return stages.saved(stages.wall_stage(folder / "scene.usda")), rig
