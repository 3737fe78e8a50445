"""The stage that a lidar runs only while there is weather."""

from functools import partial

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.constants import SPEED_OF_LIGHT_MPS
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.signal.air_kernels import (
    FOG_RANGES,
    Particle,
    Particles,
    add_particles,
    cross_air,
    cross_air_usual,
    light_fog,
)
from wpm_ros.sensors.lidar.signal.cloud_kernels import Clouded, add_cloud_echoes, cross_clouds, list_clouded
from wpm_ros.sensors.lidar.signal.false_echoes import Air
from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, empty_selection
from wpm_ros.sensors.lidar.signal.fog_echo import fog_peak
from wpm_ros.sensors.lidar.signal.optics import WAVEFORM, Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrivals, Emitted
from wpm_ros.sensors.lidar.signal.wet_ground import (
    BANDS,
    Ground,
    Grounds,
    Mirrored,
    Source,
    add_reflections,
    mirror_rays,
    start_bands,
    water_reflectances,
)
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.materials.scatter import Response
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.weather.clouds import DROPLET_LIDAR_RATIO_SR, CloudTable
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.tracing.weather.extinction import fog_extinction, light_extinction
from wpm_ros.tracing.world.world import World

_DROP_CHANCE_PER_MM_H, _FLAKE_CHANCE_PER_MM_H = 1.69e-4, 0.0157
"""Linnhoff's fits (2022) of the share of a VLP-16's firings that give a false point."""


class WeatherStage:
    """The weather stage dims a lidar's arrivals, and adds those of fog, drops, flakes, clouds and wet ground."""

    added_arrivals = 4
    """The most that it adds to one ray: fog, a drop or a flake, a cloud, and a reflection."""

    def __init__(
        self, world: World, config: LidarConfig, overlap_m: tuple[float, ...], optics: Optics, tiles: int
    ) -> None:
        self._optics = optics
        self._fog_ranges = wp.empty(FOG_RANGES, float, device=world.device)
        self._water = Mirror.of(world.device, float, water_reflectances())
        self._wavelength_m, self._pulse_s = config.waveLengthNm * 1e-9, config.pulseTimeNs * 1e-9
        self._overlap_m = overlap_m
        self._air = Mirror(world.device, Air, 1)
        self._has_clouds = bool(world.environment.clouds)
        self._air.host["strongest_kept"] = 0 if len(optics.row_windows_m) else _strongest_kept(config)
        self._clouds = CloudTable(world.device, world.scene, world.motion, world.environment.clouds, tiles)
        self._prepared: tuple[WeatherConfig, float] | None = None

    def prepare(
        self, weather: WeatherConfig, time_ns: int, origins: NDArray[np.float64], responses: NDArray[np.void]
    ) -> None:
        """Sets the air and places the clouds for a capture. `responses` are those of the materials in it."""
        self._clouds.place(time_ns, origins)
        brightest = _brightest(responses)
        if (weather, brightest) == self._prepared:
            return
        self._prepared = weather, brightest
        self._air.host["brightest"] = brightest
        self._set_air(weather)
        self._air.push()
        wp.launch(
            light_fog, FOG_RANGES, [self._optics, self._air.array, self._fog_ranges], device=self._fog_ranges.device
        )

    def _set_air(self, weather: WeatherConfig) -> None:
        air = self._air.host
        extinction = light_extinction(weather, self._wavelength_m)
        peak = fog_peak(extinction, self._pulse_s, self._overlap_m)
        air["extinction"] = extinction
        air["fog_range_m"] = peak.range_m
        air["fog_reflectance"] = peak.reflectance(fog_extinction(weather, self._wavelength_m) / DROPLET_LIDAR_RATIO_SR)
        chances = np.cumsum([_DROP_CHANCE_PER_MM_H * weather.rain_mm_h, _FLAKE_CHANCE_PER_MM_H * weather.snow_mm_h])
        air["drop_keys"], air["particle_keys"] = chances.clip(max=1) * np.iinfo(np.uint32).max
        air["wetness"] = weather.ground_wetness
        air["overlap_m"] = self._overlap_m
        air["pulse_length_m"] = SPEED_OF_LIGHT_MPS * self._pulse_s / 2

    def record(
        self,
        batch: Batch,
        selection: Selection,
        firings: Firings,
        optics: Optics,
        responses: wp.array[Response],
        emitted: Emitted,
        arrivals: Arrivals,
    ) -> None:
        """Records the launches that change the `arrivals` of the selected firings."""
        air = self._air.array
        grounds, particles, others = Grounds(), Particles(), empty_selection(batch)
        grounds.count, grounds.items, grounds.bands = batch.counter(), batch.array(Ground), batch.counter(BANDS)
        grounds.reflectances = self._water.array
        particles.count, particles.items = batch.counter(), batch.array(Particle)
        launch = partial(batch.launch, "scatter", count=selection.count)
        if self._has_clouds:
            clouded = Clouded()
            clouded.count, clouded.places = batch.counter(), batch.array(wp.vec2i)
            clouded.spans = batch.array(wp.vec2, (self._clouds.array.shape[1], batch.size))
            cloud_inputs = optics, self._clouds.array, emitted, arrivals, clouded
            launch(list_clouded, selection, firings, optics, self._clouds.array, emitted, clouded)
            launch(cross_clouds, *cloud_inputs, count=clouded.count)
        inputs = optics, air, self._fog_ranges, responses, emitted, arrivals, grounds, particles
        launch(cross_air_usual, selection.count, *inputs, others)
        launch(cross_air, others, *inputs, count=others.count)
        launch(add_particles, optics, air, emitted, arrivals, particles, count=particles.count)
        if self._has_clouds:
            launch(add_cloud_echoes, air, *cloud_inputs, count=clouded.count)
        if optics.mode != WAVEFORM:
            return

        mirrored, hits = Mirrored(), batch.array(Hit)
        mirrored.rays, mirrored.sources = batch.array(Ray), batch.array(Source)
        launch = partial(batch.launch, "scatter", count=grounds.count)
        batch.launch_fixed("scatter", start_bands, 1, grounds)
        launch(mirror_rays, optics, air, emitted, arrivals, grounds, mirrored)
        batch.intersect(mirrored.rays, hits, grounds.count)
        launch(add_reflections, batch.view, optics, air, responses, grounds.count, mirrored, hits, arrivals)


def _brightest(responses: NDArray[np.void]) -> float:
    """Returns a bound on every material's echo at every angle, as a multiple of a white wall's."""
    lobes = responses["coherence"] * responses["lobe_peak"] + responses["retro"] * responses["retro_peak"]
    is_matte = (responses["grazing_reflectance"] == 0) & (responses["retro"] == 0)
    return float(np.where(is_matte, responses["diffuse"], 1 + np.pi * lobes).max())


def _strongest_kept(config: LidarConfig) -> int:
    """Returns how many echoes the detector keeps, if it chooses one or two by their strength alone. Otherwise 0."""
    most = 1 if config.has_snr_detector and config.return_order != "strongest_first" else 2
    return config.maxReturns if config.returnProcessingMode == "waveform" and config.maxReturns <= most else 0
