# What surfaces do to light, radio waves and sound. docs/materials.md explains each property.
# To change a figure, write only that figure into a file of the same form and name it in `material_table`.
#
# Every figure is this project's estimate, unless its row has a `source` that names it:
#   itu     Recommendation ITU-R P.2040, Table 3, as tabulated in Sionna RT (sionna/rt/radio_materials/itu.py).
#           A frequency after the name is the top of the range given there; above it we extrapolate.
#   pra     The named entry of pyroomacoustics' data/materials.json, in its highest octave band (4 or 8 kHz).
#           Absorption at ultrasonic frequencies is not tabulated there, and is usually greater.
#   ovrtx   NVIDIA's public documentation and tests of its sensor materials.
#
# An optical share is a number, or a spectrum of {nanometres: share} that is linear between its points.
# `flatness` and `clean_diffuse` act only on a lidar whose `surfaces` setting asks for them, as the presets' do.
# Asphalt's `flatness` is fitted to recordings of roads; see docs/lidar-realism.md.

bases:
  none:
    optical: {flatness: 0.5, diffuse: 0.15, source: "diffuse: ovrtx"}
    radio: {diffuse: 0.15, source: "diffuse: ovrtx"}
    acoustic: {impedance_rayl: 8.0e+6, absorption: 0.05, roughness_mm: 0.05, source: "absorption: pra hard_surface"}

  aluminum:
    optical: {specular: {550: 0.55, 850: 0.5, 1550: 0.58}, diffuse: 0.3, lobe_deg: 20}
    radio: &metal {conductivity_s_m: 1.0e+7, roughness_mm: 0.001, source: "permittivity, conductivity: itu metal"}
    acoustic: {impedance_rayl: 1.7e+7}
  steel:
    optical: {specular: {550: 0.3, 900: 0.33, 1550: 0.4}, diffuse: 0.27, lobe_deg: 20}
    radio: *metal
    acoustic: {impedance_rayl: 3.5889e+7, source: "impedance: ovrtx (8050 kg/m^3, 6.25e-12 /Pa)"}
  oxidized_steel:
    optical: {diffuse: {550: 0.1, 800: 0.22, 1000: 0.22, 1550: 0.35}}
    radio: &corroded {conductivity_s_m: 1.0e+5, roughness_mm: 0.1}
    acoustic: &rusty {impedance_rayl: 3.5e+7, absorption: 0.02, roughness_mm: 0.1}
  iron:
    optical: {specular: {550: 0.25, 900: 0.28, 1550: 0.36}, diffuse: 0.27, lobe_deg: 22}
    radio: {conductivity_s_m: 1.0e+7, roughness_mm: 0.02, source: "permittivity, conductivity: itu metal"}
    acoustic: {impedance_rayl: 3.5e+7, roughness_mm: 0.02}
  oxidized_iron:
    optical: {diffuse: {550: 0.08, 800: 0.2, 1000: 0.2, 1550: 0.33}}
    radio: *corroded
    acoustic: *rusty
  silver:
    optical: {specular: 0.85, diffuse: 0.11, lobe_deg: 10}
    radio: *metal
    acoustic: {impedance_rayl: 3.8e+7}
  brass:
    optical: {specular: {450: 0.3, 700: 0.62, 1550: 0.7}, diffuse: 0.22, lobe_deg: 15}
    radio: *metal
    acoustic: {impedance_rayl: 3.8e+7}
  bronze:
    optical: {specular: {450: 0.22, 700: 0.48, 1550: 0.6}, diffuse: 0.25, lobe_deg: 20}
    radio: *metal
    acoustic: {impedance_rayl: 3.8e+7}
  oxidized_Bronze_Patina:
    optical: {diffuse: {520: 0.3, 700: 0.12, 1000: 0.14, 1550: 0.3}}
    radio: *corroded
    acoustic: *rusty
  tin:
    optical: {specular: 0.5, diffuse: 0.25, lobe_deg: 18}
    radio: *metal
    acoustic: {impedance_rayl: 2.4e+7}

  plastic:
    optical: {diffuse: {1000: 0.4, 1550: 0.33}}
    radio: {permittivity: 2.6, conductivity_s_m: 0.0012, conductivity_exponent: 1, roughness_mm: 0.02, thickness_mm: 3}
    acoustic: &polymer {impedance_rayl: 2.5e+6, absorption: 0.03, roughness_mm: 0.02}
  fiberglass:
    optical: {diffuse: 0.45}
    radio: {permittivity: 4.4, conductivity_s_m: 0.005, conductivity_exponent: 1, roughness_mm: 0.03, thickness_mm: 3}
    acoustic: *polymer
  carbon_fiber:
    optical: {diffuse: 0.06}
    radio: {conductivity_s_m: 1.0e+4, roughness_mm: 0.03}
    acoustic: *polymer
  vinyl:
    optical: {diffuse: {1000: 0.35, 1550: 0.3}}
    radio: {permittivity: 3.62, conductivity_s_m: 0.0051, conductivity_exponent: 0.8422, roughness_mm: 0.02,
            thickness_mm: 2, source: "permittivity, conductivity: itu vinyl_tile, 40 GHz"}
    acoustic: *polymer
  plexiglass:
    optical: {clean_diffuse: 0, refractive_index: 1.49, diffuse: 0.02, transmission: {1100: 0.97, 1550: 0.85}}
    radio: {permittivity: 2.58, conductivity_s_m: 0.0001, conductivity_exponent: 1.6524, roughness_mm: 0.001,
            thickness_mm: 4, source: "permittivity, conductivity: itu clear_acrylic, given for 110 to 330 GHz"}
    acoustic: {impedance_rayl: 3.2e+6, absorption: 0.02}
  pvc:
    optical: {diffuse: {1000: 0.5, 1550: 0.4}}
    radio: {permittivity: 2.9, conductivity_s_m: 0.0016, conductivity_exponent: 1, roughness_mm: 0.02, thickness_mm: 3}
    acoustic: *polymer
  nylon:
    optical: {diffuse: {1000: 0.55, 1550: 0.35}}
    radio: {permittivity: 3.0, conductivity_s_m: 0.002, conductivity_exponent: 1, roughness_mm: 0.03, thickness_mm: 2}
    acoustic: *polymer
  polyester:
    optical: {diffuse: {1000: 0.55, 1550: 0.45}}
    radio: {permittivity: 3.0, conductivity_s_m: 0.002, conductivity_exponent: 1, roughness_mm: 0.03, thickness_mm: 2}
    acoustic: *polymer

  clear_glass:
    optical: {clean_diffuse: 0, refractive_index: 1.5, diffuse: 0.02, transmission: {2500: 0.95, 4500: 0}}
    radio: &glass {permittivity: 6.31, conductivity_s_m: 0.0036, conductivity_exponent: 1.3394, roughness_mm: 0.001,
                   thickness_mm: 4, source: "permittivity, conductivity: itu glass"}
    acoustic: &pane {impedance_rayl: 1.3e+7, absorption: 0.02, source: "absorption: pra glass_3mm"}
  frosted_glass:
    optical: {diffuse: 0.25, transmission: {2500: 0.15, 4500: 0}}
    radio: *glass
    acoustic: *pane
  one_way_mirror:
    optical: {clean_diffuse: 0, refractive_index: 1.5, specular: 0.5, diffuse: 0.02,
              transmission: {2500: 0.25, 4500: 0}}
    radio: &silvered {conductivity_s_m: 1.0e+5, roughness_mm: 0.001}
    acoustic: *pane
  mirror:
    optical: {clean_diffuse: 0, specular: 0.9, diffuse: 0.002}
    radio: *silvered
    acoustic: *pane
  ceramic_glass:
    optical: {refractive_index: 1.54, diffuse: 0.1, transmission: {2500: 0.6, 4500: 0}}
    radio: {<<: *glass, thickness_mm: 12}
    acoustic: *pane

  asphalt:
    optical: {flatness: 1, diffuse: {550: 0.05, 750: 0.06, 1100: 0.06, 1550: 0.09}}
    radio: {permittivity: 4.83, conductivity_s_m: 0.0108, conductivity_exponent: 1.3969, roughness_mm: 0.5,
            source: "permittivity, conductivity: itu asphalt_concrete, 40 GHz"}
    acoustic: {impedance_rayl: 5.0e+6, absorption: 0.1, roughness_mm: 0.2}
  concrete:
    optical: {flatness: 0.5, diffuse: {450: 0.22, 750: 0.3, 1100: 0.3, 1550: 0.36}}
    radio: {permittivity: 5.24, conductivity_s_m: 0.0462, conductivity_exponent: 0.7822, roughness_mm: 0.2,
            thickness_mm: 200, source: "permittivity, conductivity: itu concrete"}
    acoustic: {impedance_rayl: 8.0e+6, absorption: 0.05, roughness_mm: 0.08,
               source: "absorption: pra unpainted_concrete"}
  leaf_grass:
    optical: {flatness: 1, diffuse: {450: 0.04, 550: 0.12, 670: 0.05, 760: 0.5, 1100: 0.5, 1450: 0.15, 1650: 0.3}}
    radio: {permittivity: 2.5, conductivity_s_m: 0.05, conductivity_exponent: 1, roughness_mm: 10}
    acoustic: {impedance_rayl: 1.0e+4, absorption: 0.7, roughness_mm: 10}
  dead_leaf_grass:
    optical: {flatness: 1, diffuse: {450: 0.08, 670: 0.25, 900: 0.4, 1550: 0.45}}
    radio: {permittivity: 1.6, conductivity_s_m: 0.005, conductivity_exponent: 1, roughness_mm: 10}
    acoustic: {impedance_rayl: 1.0e+4, absorption: 0.7, roughness_mm: 10}
  rubber:
    optical: {diffuse: 0.05}
    radio: {permittivity: 5.0, conductivity_s_m: 0.03, conductivity_exponent: 1, roughness_mm: 0.2, thickness_mm: 15}
    acoustic: {impedance_rayl: 1.8e+6, absorption: 0.1, roughness_mm: 0.1, source: "absorption: pra carpet_rubber_5mm"}
  wood:
    optical: {diffuse: {450: 0.15, 650: 0.35, 850: 0.55, 1100: 0.55, 1550: 0.4}}
    radio: {permittivity: 1.99, conductivity_s_m: 0.0047, conductivity_exponent: 1.0718, roughness_mm: 0.1,
            thickness_mm: 18, source: "permittivity, conductivity: itu wood"}
    acoustic: {impedance_rayl: 2.0e+6, absorption: 0.07, roughness_mm: 0.06, source: "absorption: pra wood_16mm"}
  bark:
    optical: {flatness: 0.8, diffuse: {550: 0.1, 900: 0.35, 1550: 0.4}}
    radio: {permittivity: 3.0, conductivity_s_m: 0.02, conductivity_exponent: 1, roughness_mm: 3}
    acoustic: {impedance_rayl: 5.0e+5, absorption: 0.2, roughness_mm: 2}
  cardboard:
    optical: {diffuse: {450: 0.15, 650: 0.35, 900: 0.55, 1550: 0.5}}
    radio: {permittivity: 1.5, conductivity_s_m: 0.002, conductivity_exponent: 1, roughness_mm: 0.15, thickness_mm: 4}
    acoustic: {impedance_rayl: 1.0e+5, absorption: 0.1, roughness_mm: 0.08}
  paper:
    optical: {diffuse: {1100: 0.7, 1550: 0.55}}
    radio: {permittivity: 2.3, conductivity_s_m: 0.007, conductivity_exponent: 1, roughness_mm: 0.05, thickness_mm: 0.1}
    acoustic: {impedance_rayl: 1.0e+5, absorption: 0.1, roughness_mm: 0.05}
  fabric:
    optical: {flatness: 0.5, diffuse: {550: 0.25, 850: 0.45, 1100: 0.45, 1550: 0.35}}
    radio: {permittivity: 1.5, conductivity_s_m: 0.002, conductivity_exponent: 1, roughness_mm: 0.5, thickness_mm: 1}
    acoustic: {impedance_rayl: 2.0e+3, absorption: 0.9, roughness_mm: 1}
  skin:
    optical: {diffuse: {550: 0.25, 800: 0.5, 1050: 0.45, 1450: 0.06, 1650: 0.12}}
    radio: {permittivity: 6.5, conductivity_s_m: 6.5, conductivity_exponent: 0.4, roughness_mm: 0.2}
    acoustic: {impedance_rayl: 1.6e+6, absorption: 0.04, roughness_mm: 0.2}
  fur_hair:
    optical: {flatness: 0.8, diffuse: {550: 0.1, 900: 0.35, 1550: 0.4}}
    radio: {permittivity: 1.3, conductivity_s_m: 0.002, conductivity_exponent: 1, roughness_mm: 2, thickness_mm: 15}
    acoustic: {impedance_rayl: 1.2e+3, absorption: 0.8, roughness_mm: 3}
  leather:
    optical: {diffuse: {550: 0.1, 900: 0.35, 1550: 0.35}}
    radio: {permittivity: 2.5, conductivity_s_m: 0.008, conductivity_exponent: 1, roughness_mm: 0.15, thickness_mm: 2}
    acoustic: {impedance_rayl: 1.0e+6, absorption: 0.15, roughness_mm: 0.15}
  marble:
    optical: {refractive_index: 1.55, diffuse: 0.6, lobe_deg: 5}
    radio: {permittivity: 7.074, conductivity_s_m: 0.0055, conductivity_exponent: 0.9262, roughness_mm: 0.02,
            source: "permittivity, conductivity: itu marble, 60 GHz"}
    acoustic: {impedance_rayl: 1.2e+7, absorption: 0.02, source: "absorption: pra marble_floor"}
  brick:
    optical: {flatness: 0.5, diffuse: {500: 0.1, 700: 0.3, 1000: 0.35, 1550: 0.45}}
    radio: {permittivity: 3.91, conductivity_s_m: 0.0238, conductivity_exponent: 0.16, roughness_mm: 0.5,
            source: "permittivity, conductivity: itu brick, 40 GHz"}
    acoustic: {impedance_rayl: 6.0e+6, absorption: 0.07, roughness_mm: 0.3, source: "absorption: pra brick_wall_rough"}
  stone:
    optical: {flatness: 0.5, diffuse: {550: 0.25, 900: 0.3, 1550: 0.35}}
    radio: {permittivity: 6.0, conductivity_s_m: 0.01, conductivity_exponent: 1, roughness_mm: 0.6}
    acoustic: {impedance_rayl: 1.2e+7, absorption: 0.05, roughness_mm: 0.3, source: "absorption: pra limestone_wall"}
  gravel:
    optical: {flatness: 1, diffuse: {550: 0.18, 900: 0.22, 1550: 0.27}}
    radio: {permittivity: 4.0, conductivity_s_m: 0.01, conductivity_exponent: 1, roughness_mm: 6}
    acoustic: {impedance_rayl: 1.0e+6, absorption: 0.5, roughness_mm: 5}
  dirt:
    optical: {flatness: 0.8, diffuse: {550: 0.12, 900: 0.25, 1550: 0.35}}
    radio: {permittivity: 3.5, conductivity_s_m: 0.015, conductivity_exponent: 1, roughness_mm: 2}
    acoustic: {impedance_rayl: 3.0e+4, absorption: 0.4, roughness_mm: 0.6}
  mud:
    optical: {flatness: 0.5, diffuse: {550: 0.06, 900: 0.12, 1550: 0.08}}
    radio: {permittivity: 7.0, conductivity_s_m: 0.15, conductivity_exponent: 1, roughness_mm: 1}
    acoustic: {impedance_rayl: 2.0e+6, absorption: 0.05, roughness_mm: 0.3}
  water:
    optical: &water {clean_diffuse: 0, refractive_index: 1.33, diffuse: 0.002,
                     transmission: {700: 0.95, 900: 0.6, 1100: 0.3, 1350: 0}}
    radio: {permittivity: 9.0, conductivity_s_m: 5.0, conductivity_exponent: 0.6, roughness_mm: 0.005}
    acoustic: {impedance_rayl: 1.48e+6}
  salt_water:
    optical: {<<: *water, refractive_index: 1.34}
    radio: {permittivity: 9.0, conductivity_s_m: 8.0, conductivity_exponent: 0.5, roughness_mm: 0.005}
    acoustic: {impedance_rayl: 1.56e+6}
  snow:
    optical: {flatness: 0.5, diffuse: {550: 0.9, 800: 0.75, 1000: 0.65, 1300: 0.4, 1500: 0.04, 1800: 0.15}}
    radio: {permittivity: 1.6, conductivity_s_m: 0.0005, conductivity_exponent: 1, roughness_mm: 2, diffuse: 0.1}
    acoustic: {impedance_rayl: 1.5e+3, absorption: 0.85, roughness_mm: 1}
  ice:
    optical: {refractive_index: 1.31, diffuse: 0.05, transmission: {700: 0.9, 900: 0.7, 1200: 0.3, 1450: 0}}
    radio: {permittivity: 3.17, conductivity_s_m: 0.0002, conductivity_exponent: 1, roughness_mm: 0.05,
            thickness_mm: 20}
    acoustic: {impedance_rayl: 3.5e+6, absorption: 0.01, roughness_mm: 0.03}

  calibration_lambertian:
    optical: {diffuse: 0.15, source: "diffuse: ovrtx"}
    radio: {diffuse: 0.15, source: "diffuse: ovrtx"}
    acoustic: {impedance_rayl: 8.0e+6, scattering: 1}

# A coating or a flag replaces the properties that it names. Coats are too thin to matter to radio waves or sound.
coatings:
  none: {}
  paint:
    optical: {refractive_index: 1, specular: 0, diffuse: 0.4, transmission: 0}
  clearcoat:
    optical: {refractive_index: 1.5, lobe_deg: 4}
  paint_clearcoat:
    optical: {refractive_index: 1.5, specular: 0, diffuse: 0.4, transmission: 0, lobe_deg: 4}

flags:
  emissive: {}
  single_sided: {}
  # Only for surfaces that would otherwise let no light through.
  visually_transparent:
    optical: {clean_diffuse: 0, refractive_index: 1.5, specular: 0, diffuse: 0.03, transmission: 0.9, lobe_deg: 1.5}
  retroreflective:
    optical: {retro: 0.25}
