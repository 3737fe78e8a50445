"""Reads the bytes of meshes, and the pixels of images, within limits."""

import io
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import SceneError

MOST_BYTES = 512 * 2**20


def read_limited(path: Path) -> bytes:
    """Returns the content of a plain file that is within the limit. Raises SceneError with the reason."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise SceneError(f"it is larger than the limit of {MOST_BYTES >> 20} MiB")
        if not path.is_file():
            raise SceneError("it is not a plain file")
        return path.read_bytes()
    except OSError as error:
        raise SceneError(error.strerror) from None


def read_pixels(path: Path, most_pixels: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Returns an image's [rows, columns] brightness from 0 to 1, and where it is opaque. Raises SceneError."""
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(read_limited(path)), formats=("PNG", "PPM", "BMP", "JPEG", "TIFF"))
        if image.width * image.height > most_pixels:
            raise SceneError(f"it has {image.width:,} by {image.height:,} pixels; the limit is {most_pixels:,} in all")
        if image.mode.startswith("I") or image.mode == "F":
            brightness = np.array(image, np.float32)
            brightness /= 1 if image.mode == "F" else 65535
            return brightness, np.ones(brightness.shape, bool)
        pixels = np.asarray(image.convert("RGBA"))
    except SceneError as error:
        raise SceneError(f"{path}: {error}") from None
    except UnidentifiedImageError:
        raise SceneError(f"{path}: it is not a PNG, PGM, BMP, JPEG or TIFF image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SceneError(f"{path}: it cannot be read as an image: {error}") from None
    return pixels[..., :3].sum(-1, dtype=np.float32) / (3 * 255), pixels[..., 3] == 255
