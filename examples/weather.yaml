# The lidar of examples/weather.py.
sensors:
  - name: lidar
    preset: ouster_os1_64
    xyz: [0, -12, 1.8]
    overrides: {point_layout: labels, elementsCoordsType: CARTESIAN}
