"""Decodes the images of textures, within limits on their size."""

import io
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from wpm_ros.scene.texture import Texture

MAX_IMAGE_TEXELS = 8192**2
MAX_TEXELS = 2**28
"""The most texels that a scene's colours, or its cut-outs, have in all. Each takes four bytes."""

_FORMATS = ("PNG", "JPEG", "BMP", "TGA", "TIFF", "WEBP", "DDS", "GIF", "PPM")
_FAULTS = (OSError, ValueError, SyntaxError, NotImplementedError, Image.DecompressionBombError)


@dataclass(frozen=True)
class Picture:
    """A picture is where one decoded image lies among the texels of all."""

    first: int
    width: int
    height: int
    has_color: bool
    """Whether the file has colours, and not just grey, which makes it sRGB unless its texture says otherwise."""
    is_opaque: bool


class Images:
    """Images gathers the texels of files, each of which is decoded once."""

    def __init__(self) -> None:
        self._texels: list[NDArray[np.uint8]] = []
        self.faults: dict[str, str] = {}
        """Why each file that cannot be used cannot."""
        self._count = 0
        self._pictures: dict[str, Picture] = {}

    def add(self, texture: Texture) -> Picture | None:
        """Returns where a texture's image lies, or None if it cannot be used."""
        if texture.file not in self._pictures and texture.file not in self.faults:
            try:
                self._pictures[texture.file] = self._decode(texture.read())
            except UnidentifiedImageError:
                self.faults[texture.file] = f"it is damaged, or none of {', '.join(_FORMATS)}"
            except _FAULTS as error:
                self.faults[texture.file] = str(error)
        return self._pictures.get(texture.file)

    def take_texels(self) -> list[NDArray[np.uint8]]:
        """Hands over the [texels, 4] RGBA values, from the top row down, of each image added since the last call."""
        return [self._texels.pop(0) for _ in range(len(self._texels))]

    def cuts_holes(self, texture: Texture) -> bool:
        """Says whether a cut-out that was added can be negative. Many only read the alpha of an opaque image."""
        picture = self._pictures.get(texture.file)
        if picture is None:
            return False
        is_constant = picture.is_opaque and not texture.mix[0, :3].any() and "black" not in texture.wraps
        return not is_constant or bool(texture.mix[0, 3] + texture.bias[0] < 0)

    def _decode(self, content: bytes) -> Picture:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        width, height = image.size
        if width * height > MAX_IMAGE_TEXELS:
            raise ValueError(f"its {width} x {height} texels are more than the limit of {MAX_IMAGE_TEXELS:,}")
        if self._count + width * height > MAX_TEXELS:
            raise ValueError(f"it would take the scene's textures past the limit of {MAX_TEXELS * 4 >> 20} MiB")
        has_color = Image.getmodebase(image.mode) != "L"
        if image.mode.startswith("I"):  # Pillow would clip these 16-bit values, and not scale them.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        texels = np.asarray(image.convert("RGBA")).reshape(-1, 4)
        picture = Picture(self._count, width, height, has_color, bool(texels[:, 3].min() == 255))
        self._texels.append(texels)
        self._count += width * height
        return picture
