"""RenderProducts: which prims are the tiles of a sensor, and which channels are asked of it."""

from collections.abc import Mapping
from typing import NamedTuple

from wpm_ros.core.suggest import fold
from wpm_ros.scene.data import Product, Scene


class Request(NamedTuple):
    """What a scene's products ask of one sensor."""

    tiles: tuple[str, ...]
    channel_lists: tuple[tuple[str, ...], ...]
    """One for each RenderVar."""


class Products:
    """A scene's RenderProducts. `source_names` has the `sourceName` of each prim type that we run."""

    def __init__(self, scene: Scene, source_names: Mapping[str, str]) -> None:
        self.source_names = source_names
        self._scene = scene

    def request(self, path: str) -> Request | None:
        """What is asked of the sensor at `path`, or None where the prim is only a further tile of another."""
        listings = [self.tiles(product) for product in self._scene.products if path in product.sensors]
        firsts = {tiles[0] for tiles in listings if tiles}
        if path not in firsts and any(path in self._chosen_tiles(first) for first in firsts):
            return None
        source_name = fold(self.source_names.get(self._scene.prims[path].type_name))
        variables = (variable for product in self._led_by(path) for variable in product.variables)
        channel_lists = tuple(variable.channels for variable in variables if fold(variable.source_name) == source_name)
        return Request(self._chosen_tiles(path), channel_lists)

    def tiles(self, product: Product) -> tuple[str, ...]:
        """The listed prims that exist, less sensors of another type than the first. Empty if that is not ours."""
        prims = self._scene.prims
        types = {
            path: prims[path].type_name if path in prims else ""
            for path in product.sensors
            if path in self._scene.hierarchy.nodes
        }
        first = next(iter(types.values()), "")
        if first not in self.source_names:
            return ()
        return tuple(path for path, name in types.items() if name == first or name not in self.source_names)

    def _led_by(self, path: str) -> list[Product]:
        """The products whose tile zero is `path`."""
        return [item for item in self._scene.products if path in item.sensors and self.tiles(item)[:1] == (path,)]

    def _chosen_tiles(self, path: str) -> tuple[str, ...]:
        return max(map(self.tiles, self._led_by(path)), key=len, default=(path,))
