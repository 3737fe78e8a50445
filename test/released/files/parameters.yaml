/**/wpm:
  ros__parameters:
    sensors: [in_world, on_visitor, on_frame]
    device: cpu
    seed: 7
    clock: publish
    real_time_factor: 0.5
    start_paused: true
    time_origin: 1000.0
    max_lag: 0.25
    max_clock_step: 3.0
    primary: true
    world_frame: map
    publish_tf: true

/**/in_world:
  ros__parameters:
    farRangeM: 60
    frame_id: laser
    point_layout: hesai
    firingPattern:
      p001:
        azimuthDeg: [45.0]
