sensors:
  - name: radar
    preset: radar_77ghz
    xyz: [0, 0, 0.6]
