<?xml version="1.0"?>
<!-- A small differential-drive robot with a planar lidar. Its origin is on the ground. -->
<robot name="amr" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="wheel_radius" value="0.08"/>
  <xacro:property name="track" value="0.44"/>

  <xacro:macro name="shape" params="xyz rpy *geometry">
    <visual><origin xyz="${xyz}" rpy="${rpy}"/><xacro:insert_block name="geometry"/></visual>
    <collision><origin xyz="${xyz}" rpy="${rpy}"/><xacro:insert_block name="geometry"/></collision>
  </xacro:macro>

  <link name="base_link">
    <xacro:shape xyz="0 0 0.15" rpy="0 0 0"><geometry><box size="0.6 0.4 0.2"/></geometry></xacro:shape>
  </link>

  <xacro:macro name="wheel" params="side y">
    <link name="${side}_wheel">
      <xacro:shape xyz="0 0 0" rpy="${pi / 2} 0 0">
        <geometry><cylinder radius="${wheel_radius}" length="0.04"/></geometry>
      </xacro:shape>
    </link>
    <joint name="${side}_axle" type="continuous">
      <parent link="base_link"/>
      <child link="${side}_wheel"/>
      <origin xyz="0 ${y} ${wheel_radius}"/>
      <axis xyz="0 1 0"/>
    </joint>
  </xacro:macro>
  <xacro:wheel side="left" y="${track / 2}"/>
  <xacro:wheel side="right" y="${-track / 2}"/>

  <link name="laser"/>
  <joint name="laser_mount" type="fixed">
    <parent link="base_link"/>
    <child link="laser"/>
    <origin xyz="0.25 0 0.3"/>
  </joint>

  <gazebo reference="laser">
    <sensor name="lidar" type="gpu_lidar">
      <update_rate>10</update_rate>
      <topic>scan</topic>
      <gz_frame_id>laser</gz_frame_id>
      <lidar>
        <scan><horizontal><samples>361</samples><min_angle>-1.5708</min_angle><max_angle>1.5708</max_angle></horizontal></scan>
        <range><min>0.05</min><max>15</max></range>
      </lidar>
    </sensor>
  </gazebo>

  <gazebo>
    <plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
      <left_joint>left_axle</left_joint>
      <right_joint>right_axle</right_joint>
      <wheel_separation>${track}</wheel_separation>
      <wheel_radius>${wheel_radius}</wheel_radius>
      <topic>cmd_vel</topic>
      <odom_topic>odom</odom_topic>
      <frame_id>odom</frame_id>
      <child_frame_id>base_link</child_frame_id>
      <max_linear_acceleration>2</max_linear_acceleration>
    </plugin>
  </gazebo>
</robot>
