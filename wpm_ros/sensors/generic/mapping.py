"""Which receivers each transmitter's paths connect to, and whether the selected patterns fit together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.sensors.generic.pattern_config import MAX_GROUP_SIZE, Mappings, Transmitters
from wpm_ros.sensors.generic.patterns import Grid, Pattern

NO_RECEIVER = -1
"""The entry in the slot of a bloom neighbour that lies off the grid."""


@dataclass(frozen=True)
class ReceiverMapping:
    """The selected transmitter and receiver patterns, and the stored arrays that say how they connect."""

    tx: Pattern
    rx: Pattern
    transmitters: Transmitters
    pages: Mappings
    page_index: int

    def check(self) -> None:
        """Raises ValueError if the active transmitters, receivers and page cannot work together."""
        tx, rx = self.tx, self.rx
        mode, bloom = self.transmitters.mappingModes[tx.index], self.transmitters.bloom(tx.index)
        mode_name, bloom_name = f"tx.mappingModes[{tx.index}]", f"tx.mappingBloomFactors[{tx.index}]"
        receivers = f"activeRxPatternIndex {rx.index}"
        if mode == "nton" and rx.count > MAX_GROUP_SIZE:
            raise ValueError(
                f"{mode_name}: nton takes at most {MAX_GROUP_SIZE} receivers, but {receivers} has {rx.count}"
            )
        if mode == "1to1" and tx.count != rx.count:
            raise ValueError(
                f"{mode_name}: 1to1 needs as many receivers as transmitters ({tx.count}), "
                f"but {receivers} has {rx.count}"
            )
        if bloom:
            if not (isinstance(tx, Grid) and isinstance(rx, Grid) and (tx.rows, tx.columns) == (rx.rows, rx.columns)):
                raise ValueError(f"{bloom_name}: bloom needs {receivers} to be a grid of the same rows and columns")
            if rx.wraps and rx.columns < 2 * bloom + 1:
                raise ValueError(
                    f"{bloom_name}: bloom {bloom} needs a full circle of at least {2 * bloom + 1} columns, "
                    f"but {receivers} has {rx.columns}"
                )
        if mode == "map":
            index, pages = self.page_index, len(self.pages.numRxGroupsPerPages)
            if index >= pages:
                raise ValueError(
                    f"activeMappingPageIndex: should be below the {pages} pages of txRxMappings, not {index}"
                )
            page, group = self.pages.page(index), self.transmitters.mappingTargetRxGroups[tx.index]
            if group >= len(page):
                raise ValueError(
                    f"tx.mappingTargetRxGroups[{tx.index}]: should be below the {len(page)} groups of "
                    f"activeMappingPageIndex {index}, not {group}"
                )
            if (highest := max(map(max, page))) >= rx.count:
                raise ValueError(
                    f"txRxMappings.rxIndices: all of activeMappingPageIndex {index} should be below the {rx.count} "
                    f"receivers of {receivers}, not {highest}"
                )

    def group_size(self) -> int:
        """Returns the number of receiver slots of each hit."""
        pattern = self.tx.index
        if self.transmitters.mappingModes[pattern] == "1to1":
            return (2 * self.transmitters.bloom(pattern) + 1) ** 2
        return int(self.receiver_groups().shape[1])

    def receiver_groups(self) -> NDArray[np.int32]:
        """Returns the [groups, slots] receivers: a group for each transmitter under `1to1`, else one for all."""
        tx, rx = self.tx, self.rx
        mode, bloom = self.transmitters.mappingModes[tx.index], self.transmitters.bloom(tx.index)
        if mode == "nton":
            return np.arange(rx.count, dtype=np.int32)[None]
        if mode == "map":
            page = self.pages.page(self.page_index)
            return np.array([page[self.transmitters.mappingTargetRxGroups[tx.index]]], np.int32)
        if not (bloom and isinstance(tx, Grid) and isinstance(rx, Grid)):
            return np.arange(tx.count, dtype=np.int32)[:, None]
        steps = np.mgrid[-bloom : bloom + 1, -bloom : bloom + 1].reshape(2, 1, -1)
        rows, columns = np.array(tx.cells())[:, :, None] + steps
        if rx.wraps:
            columns %= rx.columns
        on_grid = (rows >= 0) & (rows < rx.rows) & (columns >= 0) & (columns < rx.columns)
        return np.where(on_grid, rx.flat_index(rows, columns), NO_RECEIVER).astype(np.int32)
