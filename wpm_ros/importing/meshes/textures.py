"""Finds the local files that a mesh names, and gives a file to an image that a mesh holds inside itself."""

import hashlib
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import unquote

_TEXTURE_FOLDERS = (".", "../materials/textures", "textures", "../textures")
"""Gazebo also looks in its model's `materials/textures`, so its meshes often give only a name."""


def find_beside(mesh: Path, name: str) -> Path | None:
    """Returns the local file that a mesh means by `name`, or None."""
    relative = Path(unquote(name.strip().removeprefix("file://")).replace("\\", "/"))
    candidates = [relative, *(Path(folder, relative.name) for folder in _TEXTURE_FOLDERS)]
    found = (mesh.parent / candidate for candidate in candidates)
    return next((path.resolve() for path in found if path.is_file()), None)


def unpacked(image: bytes, suffix: str) -> Path:
    """Returns a file with this content, which lasts until the process ends."""
    path = Path(_folder().name, hashlib.sha256(image).hexdigest()[:16] + suffix)
    path.write_bytes(image)
    return path


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="wpm_textures_")
