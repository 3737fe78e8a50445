bases:
  concrete:
    optical: {diffuse: {905: 0.1, 1550: 0.14}}
    acoustic: {roughness_mm: 0.5}
flags:
  retroreflective:
    radio: {retro: 0.9}
