# Written by `make generate`, from the driver's settings in wpm_ros.
autopilot:
  description: Which autopilot flies the vehicles. `auto` is PX4 for those with `NexusPx4API_1`.
  is_text: true
autopilot_address:
  description: The address on which autopilots are awaited. 0.0.0.0 is every interface.
  is_text: true
autopilot_port:
  description: The first vehicle's port. 0 is 4560 for PX4 and 9002 for ArduPilot.
  is_text: false
autopilot_timeout:
  description: 'A step fails once it has waited this long for an autopilot. Unit: s.'
  is_text: false
px4_folder:
  description: A built PX4 source tree, from which PX4 is started for `NexusPx4SitlAPI`.
  is_text: true
scene:
  description: A USD, SDF, URDF, xacro or mesh file, or a Nav2 map. Several are layered, and a later one wins.
  is_text: true
rig:
  description: A rig file that adds sensors to the scene.
  is_text: true
robot:
  description: 'A robot to add to the scene: a URDF, xacro, SDF or USD file.'
  is_text: true
robot_pose:
  description: 'Where the robot starts: x, y and z in metres, and yaw in radians. Empty is the origin.'
  is_text: true
physics:
  description: Whether UsdPhysics rigid bodies fall and can be pushed.
  is_text: false
sensors:
  description: The sensors that this process runs, by node name or prim path. Empty is all.
  is_text: true
device:
  description: auto, cpu, cuda or cuda:N.
  is_text: true
seed:
  description: Seed of all sensor noise.
  is_text: false
strict:
  description: Whether to exit with 1 on an error in the scene or the start-up parameters, or on a failed capture.
  is_text: false
clock:
  description: Whether to publish /clock or follow it. `auto` follows if `use_sim_time` is true or `primary` is false.
  is_text: true
real_time_factor:
  description: Speed of a published clock. 0 is as fast as the sensors can be traced, with no drops.
  is_text: false
start_paused:
  description: Whether a published clock waits for `step` or `resume`.
  is_text: false
time_origin:
  description: 'The ROS time of the scene''s time zero. Negative takes the first /clock message''s. Unit: s.'
  is_text: false
max_lag:
  description: 'A capture is dropped once it has waited this long in wall time and a newer one is due. Unit: s.'
  is_text: false
max_clock_step:
  description: 'A longer step of the clock is a jump, after which only the latest capture is made. Unit: s.'
  is_text: false
world_frame:
  description: The TF frame of the scene's origin.
  is_text: true
world_axes:
  description: 'Where the world''s X points: north with `nwu`, east with `enu`. `auto` asks the rig, then the scene.'
  is_text: true
publish_tf:
  description: Whether to publish on /tf and /tf_static.
  is_text: false
