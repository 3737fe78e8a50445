"""Where Gazebo keeps the models that it has downloaded from a Fuel server."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from wpm_ros.importing.packages import path_variable

_ADDRESS = re.compile(
    r"(?P<host>[^/]+)/+(?:[\d.]+/+)?(?P<owner>[^/]+)/+(?P<kind>models|worlds)/+(?P<name>[^/]+)"
    r"(?:/+(?P<version>\d+|tip))?(?:/+files)?(?:/+(?P<inside>.*))?"
)
_SAME_SERVER = ("fuel.gazebosim.org", "fuel.ignitionrobotics.org")


def cached_places(address: str) -> Iterator[Path]:
    """Yields where a cache would hold an address that is given without its `https://`, newest version first."""
    caches = [*path_variable("GZ_FUEL_CACHE_PATH"), *path_variable("IGN_FUEL_CACHE_PATH")]
    caches += [Path.home() / ".gz/fuel", Path.home() / ".ignition/fuel"]
    parts = _ADDRESS.fullmatch(unquote(address))
    if not parts:
        yield from (cache / address for cache in caches)
        return
    hosts = dict.fromkeys([parts["host"], *(_SAME_SERVER if parts["host"] in _SAME_SERVER else ())])
    # Releases of Gazebo differ in whether they lower the case of a name, and whether they escape its spaces.
    written = f"{parts['owner']}/{parts['kind']}/{parts['name']}"
    spellings = dict.fromkeys([written.lower(), quote(written.lower()), written])
    for cache in caches:
        models = [cache / host / spelling for host in hosts for spelling in spellings]
        for model in [model for model in models if model.is_dir()] or models[:1]:
            cached = sorted((int(folder.name) for folder in model.glob("*") if folder.name.isdecimal()), reverse=True)
            versions = [parts["version"]] if (parts["version"] or "tip") != "tip" else cached or [1]
            yield from (model / str(version) / (parts["inside"] or "") for version in versions)
