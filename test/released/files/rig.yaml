# Every key of a rig, and every way to name a parent. Each lidar fires one level ray, straight ahead.
bases:
  - name: rover
    parent: world
    xyz: [1, 2, 0]
    rpy_deg: [0, 0, 60]
    cmd_vel_topic: rover/cmd_vel
    cmd_vel_stamped: true
    cmd_vel_timeout: 1.0
    max_linear_acceleration: 1.0
    max_angular_acceleration: 0.5
    odom_frame: rover_odom
    odom_topic: rover/odom
    ground_truth_topic: rover/truth
  - name: shuttle
    trajectory: path.tum
    trajectory_origin: 101
  - name: forklift
    prim: /World/Forklift
  - name: turret
    parent: forklift
    rpy: [0, 0, 0.5]
  - name: visitor
    follow_frame: visitor
    teleport_speed: 20
sensors:
  - &ray
    name: in_world
    preset: velodyne_vlp16
    xyz: [0.5, 0, 1]
    overrides:
      scanType: solidState
      instantLidar: true
      elementsCoordsType: SPHERICAL
      range_noise_m: 0
      jitterAzimuthStdDevDeg: 0
      detectorNoiseVariance: 0
      material_table: materials.yaml
      firingPattern.p001.azimuthDeg: [0]
      firingPattern:
        p001: {elevationDeg: [0], fireTimeNs: [0], channelId: [1]}
  - {<<: *ray, name: pitched, rpy: [0, 0.25, 0]}
  - {<<: *ray, name: turned, rpy_deg: [0, 0, -45]}
  - {<<: *ray, name: on_rover, parent: rover}
  - {<<: *ray, name: on_shuttle, parent: shuttle}
  - {<<: *ray, name: on_turret, parent: turret}
  - {<<: *ray, name: on_cart, parent: cart_link}
  - {<<: *ray, name: on_crane, parent: /World/Crane}
  - {<<: *ray, name: on_sensor, parent: in_world}
  - {<<: *ray, name: on_visitor, parent: visitor}
  - {<<: *ray, name: on_frame, parent: "tf:tracked"}
  - {name: imu, preset: imu, overrides: {rate: 100, accNoise: 0}}
  - {name: thermal, preset: thermal_camera, overrides: {width: 8, height: 8}}
  - {name: sonar, preset: ultrasonic_ranger, xyz: [2.5, 0, 0], overrides: {frameRate: [10, 1], raysPerDeg: 1}}
  - {name: radar, preset: one_ray_radar.usda, xyz: [1, 0, 0]}
