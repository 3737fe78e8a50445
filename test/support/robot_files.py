"""Small robots and a world of our own, as xacro and SDF. The world has a wall that faces the origin from x = 4."""

WALL_X = 4.0
WORLD = """<sdf version="1.9"><world name="yard">
  <spherical_coordinates><latitude_deg>48</latitude_deg><longitude_deg>11</longitude_deg></spherical_coordinates>
  <model name="wall"><static>true</static><pose>4.5 0 0 0 0 0</pose>
    <link name="link"><visual name="face"><geometry><box><size>1 40 40</size></box></geometry></visual></link>
  </model>{}
</world></sdf>"""

RAYS = """<scan><horizontal><samples>21</samples>
  <min_angle>-0.5</min_angle><max_angle>0.5</max_angle></horizontal></scan>
  <range><min>0.1</min><max>12</max></range>"""
LIDAR = f"""<sensor name="front lidar" type="gpu_lidar">
  <update_rate>5</update_rate><topic>/scan</topic><gz_frame_id>laser</gz_frame_id><lidar>{RAYS}</lidar>
</sensor>"""
IMU = """<sensor name="imu" type="imu"><update_rate>50</update_rate><topic>imu</topic></sensor>"""
DRIVE = """<plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
  <topic>cmd_vel</topic><odom_topic>odom</odom_topic><frame_id>odom</frame_id><child_frame_id>base_link</child_frame_id>
  <max_linear_velocity>0.5</max_linear_velocity><max_linear_acceleration>1</max_linear_acceleration>
</plugin>"""


def write(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def world(folder, models=""):
    return write(folder, "yard.world", WORLD.format(models))


def rover(folder, sensors=LIDAR + IMU, plugins=DRIVE, extra=""):
    """A xacro robot whose link `laser` is `reach` ahead of its base, by default 0.25 m, and 0.5 m up."""
    text = f"""<robot name="rover" xmlns:xacro="http://www.ros.org/wiki/xacro">
      <xacro:arg name="reach" default="0.25"/>
      <link name="base_link"><visual><geometry><box size="0.4 0.3 0.2"/></geometry></visual></link>
      <link name="laser"/>
      <joint name="mast" type="fixed">
        <parent link="base_link"/><child link="laser"/><origin xyz="$(arg reach) 0 0.5"/>
      </joint>
      <gazebo reference="laser">{sensors}</gazebo>
      <gazebo>{plugins}</gazebo>{extra}
    </robot>"""
    return write(folder, "my_robot.urdf.xacro", text)


def cart():
    """An SDF model whose links all lie at its origin, with the lidar 0.25 m ahead and 0.5 m up."""
    lidar = LIDAR.replace("<update_rate>", "<pose>0.25 0 0.5 0 0 0</pose><update_rate>")
    return f"""<model name="cart">
      <link name="base_link"/><link name="laser">{lidar}</link>
      <joint name="mast" type="fixed"><parent>base_link</parent><child>laser</child></joint>{DRIVE}
    </model>"""
