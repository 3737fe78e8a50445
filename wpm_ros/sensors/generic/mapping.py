"""Which receivers each transmitter's paths connect to, and whether the selected patterns fit together."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wpm_ros.sensors.generic.pattern_config import MAX_GROUP_SIZE
from wpm_ros.sensors.generic.patterns import Grid

if TYPE_CHECKING:
    from wpm_ros.sensors.generic.config import GenericConfig

NO_RECEIVER = -1
"""In the slot of a bloom neighbour that lies off the grid."""


def check_selection(config: "GenericConfig") -> None:
    """Raises ValueError if the active transmitters, receivers and page cannot work together."""
    tx, rx = config.active("tx"), config.active("rx")
    mode, bloom = config.tx.mappingModes[tx.index], config.tx.bloom(tx.index)
    mode_name, bloom_name = f"tx.mappingModes[{tx.index}]", f"tx.mappingBloomFactors[{tx.index}]"
    receivers = f"activeRxPatternIndex {rx.index}"
    if mode == "nton" and rx.count > MAX_GROUP_SIZE:
        raise ValueError(f"{mode_name}: nton takes at most {MAX_GROUP_SIZE} receivers, but {receivers} has {rx.count}")
    if mode == "1to1" and tx.count != rx.count:
        raise ValueError(
            f"{mode_name}: 1to1 needs as many receivers as transmitters ({tx.count}), but {receivers} has {rx.count}"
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
        index, pages = config.activeMappingPageIndex, len(config.txRxMappings.numRxGroupsPerPages)
        if index >= pages:
            raise ValueError(f"activeMappingPageIndex: should be below the {pages} pages of txRxMappings, not {index}")
        page, group = config.txRxMappings.page(index), config.tx.mappingTargetRxGroups[tx.index]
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


def group_size(config: "GenericConfig") -> int:
    """Receiver slots of each hit."""
    pattern = config.activeTxPatternIndex
    if config.tx.mappingModes[pattern] == "1to1":
        return (2 * config.tx.bloom(pattern) + 1) ** 2
    return int(receiver_groups(config).shape[1])


def receiver_groups(config: "GenericConfig") -> NDArray[np.int32]:
    """[groups, slots] the receiver in each slot: a group for each transmitter under `1to1`, else one for all."""
    tx, rx = config.active("tx"), config.active("rx")
    mode, bloom = config.tx.mappingModes[tx.index], config.tx.bloom(tx.index)
    if mode == "nton":
        return np.arange(rx.count, dtype=np.int32)[None]
    if mode == "map":
        page = config.txRxMappings.page(config.activeMappingPageIndex)
        return np.array([page[config.tx.mappingTargetRxGroups[tx.index]]], np.int32)
    if not (bloom and isinstance(tx, Grid) and isinstance(rx, Grid)):
        return np.arange(tx.count, dtype=np.int32)[:, None]
    steps = np.mgrid[-bloom : bloom + 1, -bloom : bloom + 1].reshape(2, 1, -1)
    rows, columns = np.array(tx.cells())[:, :, None] + steps
    if rx.wraps:
        columns %= rx.columns
    on_grid = (rows >= 0) & (rows < rx.rows) & (columns >= 0) & (columns < rx.columns)
    return np.where(on_grid, rx.flat_index(rows, columns), NO_RECEIVER).astype(np.int32)
