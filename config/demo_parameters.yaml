# A parameter file for the demo scene. Use it in any of these ways:
#   ros2 launch wpm_ros demo.launch.py strict:=true params_file:=demo_parameters.yaml
#   wpm run SCENE --strict --ros-args --params-file demo_parameters.yaml
#   wpm set /lidar --file demo_parameters.yaml
# The /**/ makes a section match in any namespace.
/**/wpm:
  ros__parameters:
    seed: 7
    real_time_factor: 1.0

/**/lidar:
  ros__parameters:
    farRangeM: 60
    maxReturns: 1
    point_layout: ouster
