"""The attributes of the colour and the thermal camera."""

from typing import Annotated, Literal

from pydantic import model_validator

from wpm_ros.attributes.fields import (
    Bool,
    Double,
    Float,
    FloatArray,
    Int,
    String,
    StringArray,
    UsdType,
    attribute,
    setting,
)
from wpm_ros.core.constants import ZERO_CELSIUS_K
from wpm_ros.sensors.camera.lens import DistortionModel
from wpm_ros.sensors.vehicle.configs import NexusSensorConfig, rate_attribute

MAX_PIXELS = 2**25


class ImagerConfig(NexusSensorConfig):
    """The attributes that both cameras have."""

    rate: Float = rate_attribute(24.0, "Images")
    width: Int = attribute(1280, "Columns in the image.", unit="px", ge=1)
    height: Int = attribute(720, "Rows in the image.", unit="px", ge=1)
    horizontal_fov: Double = setting(
        0.0, "Field of view from left to right; 0 takes it from the prim's optics.", unit="deg", ge=0, le=175
    )
    calibration: Annotated[String, UsdType("asset")] = setting(
        "", "A ROS camera_info YAML file, whose lens replaces the prim's."
    )
    intrinsics: FloatArray = setting((), "The fx, fy, cx and cy that replace the prim's optics.", unit="px")
    distortion_model: DistortionModel = setting("plumb_bob", "The model of `distortion`; `equidistant` is a fisheye.")
    distortion: FloatArray = setting((), "The lens's distortion coefficients, in OpenCV's order.")
    optical_frame_id: String = setting(
        "", "Name of the TF frame that images are stamped in. Empty adds `_optical` to the sensor's.", read_only=True
    )
    ignore_prims: StringArray = setting((), "Prims that this sensor does not see, with all that is under them.")

    @model_validator(mode="after")
    def _within_the_pixel_limit(self) -> "ImagerConfig":
        if self.width * self.height > MAX_PIXELS:
            raise ValueError(f"width x height should be at most {MAX_PIXELS} pixels, not {self.width} x {self.height}")
        return self

    @model_validator(mode="after")
    def _one_whole_lens(self) -> "ImagerConfig":
        if len(self.intrinsics) not in (0, 4):
            raise ValueError(f"intrinsics should be fx, fy, cx and cy, not {len(self.intrinsics)} numbers")
        if self.calibration and (self.intrinsics or self.distortion or self.distortion_model != "plumb_bob"):
            raise ValueError(
                "calibration gives the whole lens, so leave out intrinsics, distortion and distortion_model"
            )
        return self


class CameraConfig(ImagerConfig):
    """The configuration of a colour and depth camera."""

    api_schema = "NexusCameraAPI"

    sun_azimuth: Float = setting(140.0, "The sun's bearing, clockwise from north.", unit="deg", ge=-360, le=360)
    sun_elevation: Float = setting(50.0, "The sun's height over the horizon.", unit="deg", ge=-90, le=90)
    shadows: Bool = setting(
        True, "Whether surfaces shade each other from the sun and from lamps, at more rays a pixel."
    )
    pixel_noise: Float = setting(0.0, "Gaussian noise (1 sigma) in each 8-bit colour value.", ge=0, le=255)
    lamp_brightness: Float = setting(1.0, "Multiplies the light of the scene's lamps; 0 turns them off.", ge=0, le=1e6)
    antialiasing: Literal["none", "low", "high"] = setting("none", "Whether a pixel's colour takes 1, 5 or 13 rays.")
    extras: tuple[Literal["points", "instance", "class", "boxes"], ...] = setting(
        (), "What to make beside the image and the depth: a point cloud, masks, and the boxes of labelled objects."
    )
    stereo_left: String = setting("", "The name or path of the left camera, if this is the right one of a stereo pair.")


class ThermalCameraConfig(ImagerConfig):
    """The configuration of a thermal camera."""

    api_schema = "NexusThermalCameraAPI"

    width: Int = attribute(1280, "Twice the columns in the image.", unit="px", ge=2)
    height: Int = attribute(1024, "Twice the rows in the image.", unit="px", ge=2)
    air_temperature_c: Double = setting(
        25.0, "Temperature of the air. No effect if the scene authors `nexus:temperature`.", unit="degC", ge=-60, le=90
    )
    sky_temperature: Float = setting(
        -20.0, "Apparent temperature of the sky overhead.", unit="degC", gt=-ZERO_CELSIUS_K, le=100
    )
    temperature_noise: Float = setting(0.0, "Gaussian noise (1 sigma) in each pixel.", unit="K", ge=0, le=100)
