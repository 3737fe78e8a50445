"""Reads a calibrated lens from a ROS camera_info file, or from Omniverse's attributes on a Camera prim."""

from pathlib import Path
from typing import Annotated, Any

from annotated_types import Len
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError, field_validator

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import fold
from wpm_ros.core.yaml_text import invisible_cause, read_yaml
from wpm_ros.scene.data import PrimData
from wpm_ros.sensors.camera.lens import DistortionModel, Lens

_PREFIX = "omni:lensdistortion:"
_COEFFICIENTS = {
    "opencvPinhole": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4"),
    "opencvFisheye": ("k1", "k2", "k3", "k4"),
}
_SCHEMAS = {f"omnilensdistortion{model.lower()}api": model for model in _COEFFICIENTS}


class _CameraInfoFile(BaseModel):
    """This is the file that ROS's camera_calibration writes and camera_info_manager reads."""

    image_width: PositiveInt
    image_height: PositiveInt
    camera_matrix: Annotated[tuple[FiniteFloat, ...], Len(9, 9)]
    distortion_model: DistortionModel = "plumb_bob"
    distortion_coefficients: tuple[FiniteFloat, ...]
    rectification_matrix: Annotated[tuple[FiniteFloat, ...], Len(9, 9)] = Field(())
    projection_matrix: Annotated[tuple[FiniteFloat, ...], Len(12, 12)] = Field(())

    @field_validator("*", mode="before")
    @classmethod
    def _data(cls, matrix: Any) -> Any:
        """Returns the numbers of a matrix, which the file states beside its rows and columns."""
        return matrix.get("data", matrix) if isinstance(matrix, dict) else matrix


def read_camera_info(path: Path) -> Lens:
    """Reads the lens of a camera_info YAML file. Raises ConfigError, which names the file."""
    content = read_yaml(path, as_text=True, unique_keys=True)
    if not isinstance(content, dict):
        raise ConfigError(f"{path}: is not a camera_info file, which has image_width, camera_matrix and so on")
    try:
        stated = _CameraInfoFile.model_validate(content)
        fx, skew, cx, _, fy, cy, *last_row = stated.camera_matrix
        if skew or last_row != [0, 0, 1]:
            raise ConfigError(f"camera_matrix: should be [fx, 0, cx, 0, fy, cy, 0, 0, 1], not {stated.camera_matrix}")
        return Lens(
            stated.image_width,
            stated.image_height,
            (fx, fy),
            (cx, cy),
            stated.distortion_model,
            stated.distortion_coefficients,
            stated.rectification_matrix if any(stated.rectification_matrix) else (),
            stated.projection_matrix if any(stated.projection_matrix) else (),
        )
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise ConfigError(f"{path}: {faults}{invisible_cause(path.read_bytes())}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def read_omniverse_lens(prim: PrimData, plain: Lens, warnings: list[str]) -> Lens | None:
    """Reads the OpenCV lens of a Camera prim, if it has one. `plain` stands in for the values that are not authored."""
    applied = next((_SCHEMAS[fold(schema)] for schema in prim.schemas if fold(schema) in _SCHEMAS), "")
    model = str(prim.attributes.get(f"{_PREFIX}model", applied))
    if model not in _COEFFICIENTS:
        if model not in ("", "pinhole"):
            supported = " and ".join(_COEFFICIENTS)
            warnings.append(f"{_PREFIX}model: {model!r} is traced as an ideal pinhole; only {supported} are followed")
        return None

    def number(name: str, default: float) -> float:
        value = prim.attributes.get(f"{_PREFIX}{model}:{name}", default)
        if not isinstance(value, int | float):
            raise ConfigError(f"{_PREFIX}{model}:{name}: should be a number, not {value!r}")
        return float(value)

    size = prim.attributes.get(f"{_PREFIX}{model}:imageSize", [plain.width, plain.height])
    if not (isinstance(size, list) and len(size) == 2 and all(isinstance(side, int) and side > 0 for side in size)):
        raise ConfigError(f"{_PREFIX}{model}:imageSize: should be a width and a height, not {size!r}")
    if missing := [name for name in ("fx", "fy", "cx", "cy") if f"{_PREFIX}{model}:{name}" not in prim.attributes]:
        warnings.append(f"{_PREFIX}{model} has no {', '.join(missing)}, for which the prim's own optics stand in")
    plain = plain.resized(*size)
    coefficients = [number(name, 0.0) for name in _COEFFICIENTS[model]]
    while coefficients and not coefficients[-1]:
        coefficients.pop()
    pinhole_model: DistortionModel = "rational_polynomial" if len(coefficients) > 5 else "plumb_bob"
    return Lens(
        plain.width,
        plain.height,
        (number("fx", plain.focal_lengths[0]), number("fy", plain.focal_lengths[1])),
        (number("cx", plain.center[0]), number("cy", plain.center[1])),
        "equidistant" if model == "opencvFisheye" else pinhole_model,
        tuple(coefficients),
    )
