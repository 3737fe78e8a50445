"""The material table and the scattering functions, against closed forms and by quadrature."""

import itertools
import math

import numpy as np
import pytest
import warp as wp

from wpm_ros.core.errors import ConfigError
from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Material
from wpm_ros.tracing.materials import scatter
from wpm_ros.tracing.materials.responses import Wave, responses
from wpm_ros.tracing.materials.table import load_tables

LIGHT = Wave("electromagnetic", 903e-9, 0.15)
RADAR = Wave("electromagnetic", 3.9e-3)
SOUND = Wave("ultrasonic", 6.7e-3)
MECHANICAL = Wave("mechanical", 6.7e-3)
DIFFUSE, SPECULAR, RETRO, TRANSMITTED = range(4)


@wp.struct
class Probe:
    shares: wp.vec4
    backscatter: float
    returned: float
    transmittance: float
    onward: wp.vec3
    onward_share: float
    went_through: int
    total: float


@wp.kernel(enable_backward=False)
def _probe(
    rows: wp.array[scatter.Response],
    incoming: wp.vec3,
    front_face: bool,
    directions: wp.array[wp.vec4],
    probes: wp.array[Probe],
):
    response = rows[wp.tid()]
    normal = wp.vec3(0.0, 0.0, 1.0)
    probe = Probe()
    probe.shares = scatter.split(response, -incoming[2])
    probe.backscatter = scatter.backscatter(response, -incoming[2])
    probe.returned = scatter.scattered(response, incoming, normal, -incoming)
    probe.transmittance = scatter.transmittance(response, -incoming[2])
    onward, share, went_through = scatter.continuation(response, incoming, normal, front_face)
    probe.onward = onward
    probe.onward_share = share
    probe.went_through = wp.where(went_through, 1, 0)
    total = wp.float64(0.0)
    for index in range(directions.shape[0]):
        cell = directions[index]
        total += wp.float64(cell[3] * scatter.scattered(response, incoming, normal, wp.vec3(cell[0], cell[1], cell[2])))
    probe.total = float(total)
    probes[wp.tid()] = probe


def material(base="none", coating="none", flags=(), **fields):
    return Material("/Looks/M", material_ids.pack(base, coating, flags), **fields)


@pytest.fixture
def probe(device):
    def run(materials, wave=LIGHT, incidence_deg=0.0, *, front_face=True, directions=(), **options):
        single = isinstance(materials, Material)
        rows = responses([materials] if single else materials, wave, **options)
        angle = math.radians(incidence_deg)
        probes = wp.zeros(len(rows), dtype=Probe, device=device)
        cells = wp.array(np.reshape(directions, (-1, 4)), dtype=wp.vec4, device=device)
        inputs = [wp.array(rows, dtype=scatter.Response, device=device), (math.sin(angle), 0, -math.cos(angle))]
        wp.launch(_probe, len(rows), [*inputs, front_face, cells, probes], device=device)
        return probes.numpy()[0].copy() if single else probes.numpy().copy()

    return run


def sphere_cells(incidence_deg):
    """Returns directions and solid angles over the whole sphere, finest around the mirror and the source."""

    def edges(low, high, centres):
        fine = [centre + np.linspace(-3.2, 3.2, 41) for centre in centres]
        return np.radians(np.unique(np.clip(np.concatenate([np.arange(low, high + 1, 1.0), *fine]), low, high)))

    around, across = edges(-180, 180, [-incidence_deg, incidence_deg]), edges(-90, 90, [0])
    a, b = np.meshgrid((around[1:] + around[:-1]) / 2, (across[1:] + across[:-1]) / 2)
    weights = np.outer(np.diff(np.sin(across)), np.diff(around))
    return np.stack([np.sin(a) * np.cos(b), np.sin(b), np.cos(a) * np.cos(b), weights], axis=-1)


def test_the_table_states_every_label_in_every_band():
    (table,) = load_tables("")
    assert tuple(table.bases) == material_ids.BASES
    assert tuple(table.coatings) == material_ids.COATINGS
    assert {*table.flags, "none"} == set(material_ids.FLAGS)
    assert all(row.stated(band) for row in table.bases.values() for band in ("optical", "radio", "acoustic"))


@pytest.mark.parametrize("wave", [LIGHT, RADAR, SOUND], ids=lambda wave: wave.band)
@pytest.mark.parametrize("incidence_deg", [0, 50, 85])
def test_scattering_integrates_to_the_reflected_shares(probe, wave, incidence_deg):
    materials = [material(base) for base in material_ids.BASES]
    materials += [material("steel", "clearcoat"), material("aluminum", "paint", ["retroreflective"])]
    result = probe(materials, wave, incidence_deg, directions=sphere_cells(incidence_deg))
    reflected = result["shares"][:, :TRANSMITTED].sum(axis=1)
    assert (result["total"] <= reflected * 1.01).all()
    if incidence_deg < 85:  # Near grazing, the horizon cuts the wide lobes.
        np.testing.assert_allclose(result["total"], reflected, rtol=0.01)
    np.testing.assert_allclose(
        result["backscatter"] * math.cos(math.radians(incidence_deg)), result["returned"], rtol=1e-4
    )


@pytest.mark.parametrize(
    "wave",
    [*(Wave("electromagnetic", length) for length in (1e-45, 450e-9, 903e-9, 1550e-9, 3.9e-3, 1e29)), SOUND],
    ids=lambda wave: f"{wave.wavelength_m:g}",
)
def test_no_label_creates_energy(probe, wave):
    flag_sets = [(), ("retroreflective",), ("single_sided",), ("visually_transparent", "emissive")]
    materials = [
        material(*labels) for labels in itertools.product(material_ids.BASES, ("none", "paint", "clearcoat"), flag_sets)
    ]
    for incidence_deg, front_face in ((0, True), (35, False), (89.9, True)):
        result = probe(materials, wave, incidence_deg, front_face=front_face)
        shares = result["shares"]
        assert (shares >= 0).all() and (shares.sum(axis=1) <= 1 + 1e-6).all()
        assert (result["onward_share"] <= shares[:, SPECULAR] + shares[:, TRANSMITTED] + 1e-6).all()
        np.testing.assert_allclose(np.linalg.norm(result["onward"], axis=1), 1, atol=1e-5)
        np.testing.assert_allclose(result["transmittance"], shares[:, TRANSMITTED], atol=1e-6)


@pytest.mark.parametrize(
    ("base", "albedo"), [("none", 0.15), ("asphalt", 0.06), ("concrete", 0.3), ("leaf_grass", 0.5)]
)
@pytest.mark.parametrize("incidence_deg", [0, 88])
def test_rough_bases_are_lambertian_and_end_the_chain(probe, base, albedo, incidence_deg):
    result = probe(material(base), LIGHT, incidence_deg)
    assert result["backscatter"] * math.pi == pytest.approx(albedo)
    assert result["onward_share"] == 0 and result["transmittance"] == 0


@pytest.mark.parametrize("surface", [material("steel"), material("aluminum"), material(flags=["retroreflective"])])
def test_metal_and_retroreflectors_saturate_when_faced(probe, surface):
    assert probe(surface, LIGHT, 3)["backscatter"] * math.pi > 2.55


def test_only_a_retroreflector_stays_bright_when_tilted(probe):
    metal, sign = probe([material("aluminum"), material("aluminum", flags=["retroreflective"])], LIGHT, 45)
    assert metal["returned"] * math.pi < 0.3 and sign["returned"] * math.pi > 2.55


def test_a_pane_reflects_from_both_faces_and_passes_light_straight(probe):
    assert probe(material("clear_glass"))["shares"][SPECULAR] == pytest.approx(2 * 0.04 / 1.04)
    tilted = probe(material("clear_glass"), LIGHT, 30)
    assert tilted["went_through"] and tilted["onward_share"] > 0.85
    np.testing.assert_allclose(tilted["onward"], [0.5, 0, -math.sqrt(0.75)], atol=1e-6)
    assert 0 < tilted["backscatter"] * math.pi < 0.03
    assert not probe(material("clear_glass"), LIGHT, 87)["went_through"]


@pytest.mark.parametrize(("incidence_deg", "reflectance"), [(0, 0.04), (60, 0.07), (80, 0.40991)])
def test_a_boundary_reflects_as_schlicks_approximation_says(probe, incidence_deg, reflectance):
    """The values are 0.04 + 0.96 (1 - cos)^5, for a refractive index of 1.5."""
    shares = probe(material("wood", "clearcoat"), LIGHT, incidence_deg)["shares"]
    assert shares[SPECULAR] == pytest.approx(reflectance, abs=1e-5)


def test_a_single_sided_boundary_follows_snells_law(probe):
    solid = material("clear_glass", flags=["single_sided"])
    assert probe(solid)["shares"][SPECULAR] == pytest.approx(0.04)
    assert probe(solid, LIGHT, 30)["onward"][0] == pytest.approx(0.5 / 1.5)
    assert probe(solid, LIGHT, 30, front_face=False)["onward"][0] == pytest.approx(0.5 * 1.5)
    trapped = probe(solid, LIGHT, 43, front_face=False)
    assert not trapped["went_through"] and trapped["onward"][2] > 0 and trapped["onward_share"] > 0.9


def test_coatings_and_flags_change_the_base(probe):
    assert probe(material("clear_glass", "paint"))["shares"].tolist() == pytest.approx([0.4, 0, 0, 0])
    assert probe(material("wood", "clearcoat"))["shares"][SPECULAR] == pytest.approx(0.04)
    assert probe(material("plastic", flags=["visually_transparent"]))["went_through"]
    assert probe(material("frosted_glass", flags=["visually_transparent"])) == probe(material("frosted_glass"))


def test_spectra_follow_wavelength_and_bandwidth(probe):
    def albedo(base, wavelength_nm, bandwidth=0.0):
        return probe(material(base), Wave("electromagnetic", wavelength_nm * 1e-9, bandwidth))["shares"][DIFFUSE]

    assert albedo("snow", 1550) < 0.1 < 0.6 < albedo("snow", 903)
    assert albedo("leaf_grass", 670) == pytest.approx(0.05)
    assert albedo("leaf_grass", 670, 0.3) > 0.15


def test_millimetre_waves_pass_plastic_and_mirror_off_steel(probe):
    plastic, steel, concrete = probe([material("plastic"), material("steel"), material("concrete")], RADAR)
    assert plastic["went_through"]
    assert steel["shares"][DIFFUSE] == 0 and steel["shares"][SPECULAR] > 0.99
    # ITU-R P.2040 at 76.87 GHz, where the imaginary permittivity is 17.98 sigma / f.
    index = np.sqrt(5.24 - 17.98j * 0.0462 * 76.87**0.7822 / 76.87)
    reflectance = abs((1 - index) / (1 + index)) ** 2
    assert concrete["shares"].sum() == pytest.approx(reflectance, rel=1e-3)
    coherent = math.exp(-((4 * math.pi * 0.2 / 3.9) ** 2))
    assert concrete["shares"][SPECULAR] == pytest.approx(reflectance * coherent, rel=1e-3)


def test_sound_is_mirrored_by_smooth_walls_and_lost_in_fabric(probe):
    glass, fabric = probe([material("clear_glass"), material("fabric")], SOUND)
    assert glass["transmittance"] == 0 and glass["shares"][SPECULAR] > 0.95
    assert fabric["shares"].sum() < 0.05
    assert probe(material("concrete"), SOUND, 60)["returned"] < probe(material("concrete"), SOUND)["returned"] / 100


def test_the_generic_models_sound_has_a_fixed_split(probe):
    steel = probe(material("steel"), MECHANICAL)
    assert steel["returned"] == pytest.approx(0.19098, abs=2e-5)
    assert steel["onward_share"] == pytest.approx(0.4, abs=1e-4)


def test_visual_inputs_count_only_when_asked_for(probe):
    grey = {"diffuse_color": (0.7, 0.7, 0.7)}
    materials = [
        material("calibration_lambertian", **grey),
        material("steel", "paint", **grey),
        material("rubber", **grey),
    ]
    np.testing.assert_allclose(probe(materials)["shares"][:, DIFFUSE], [0.15, 0.4, 0.05], rtol=1e-6)
    np.testing.assert_allclose(probe(materials, use_visual_inputs=True)["shares"][:, DIFFUSE], [0.7, 0.7, 0.05], 1e-6)
    smooth, rough = probe([material("steel"), material("steel", roughness=0.9)], use_visual_inputs=True)
    assert rough["backscatter"] < smooth["backscatter"] / 3


def test_a_users_table_and_a_prims_attributes_replace_only_what_they_name(probe, tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_bytes("bases:\r\n  steel:\r\n    optical: {diffuse: 1e-1}  # µ\r\n".encode("utf-8-sig"))
    materials = [
        material("steel"),
        material("steel", settings={"optical:diffuse": 0.5, "temperature": 70}),
        material("asphalt"),
    ]
    shares = probe(materials, table_path=str(path))["shares"]
    np.testing.assert_allclose(shares[:, DIFFUSE], [0.1, 0.5, 0.06], rtol=1e-6)
    np.testing.assert_array_equal(shares[:, SPECULAR], probe(materials)["shares"][:, SPECULAR])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "mine.yaml: cannot be read: No such file"),
        ("bases: [", "mine.yaml:2: not valid YAML"),
        ("- steel", "the file: should be a mapping"),
        ("bases: {stele: {}}", "bases.stele is not one of"),
        ("bases: {steel: {optical: {difuse: 0.1}}}", "bases.steel.optical.difuse: no such property"),
        ("bases: {steel: {optical: {diffuse: 1.5}}}", "bases.steel.optical.diffuse: .* less than or equal to 1"),
        ("bases: {steel: {radio: {permittivity: .nan}}}", "bases.steel.radio.permittivity"),
        ("bases: {steel: {optical: {diffuse: 0.9}}}", "/Looks/M: .* should add up to at most 1"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    path = tmp_path / "mine.yaml"
    if text:
        path.write_text(text)
    with pytest.raises(ConfigError, match=message):
        responses([material("steel")], LIGHT, table_path=str(path))


def test_a_bad_attribute_names_its_prim():
    with pytest.raises(ConfigError, match="/Looks/M: wpm:acoustic:absorption: "):
        responses([material(settings={"acoustic:absorption": -1})], SOUND)
