"""Mounts, receiver groups and firing sequences, resolved into who hears what on which signal way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from wpm_ros.core.rotations import matrix_from_rpy, rigid_transform
from wpm_ros.sensors.acoustic.config import AcousticConfig

T = TypeVar("T")


@dataclass(frozen=True)
class Event:
    """One pulse of a firing sequence, with the mounts that listen to it."""

    time_ns: float
    transmitter: int
    receivers: tuple[int, ...]
    """Distinct mounts, in increasing order."""
    channel: int


def _in_name_order(instances: Mapping[str, T]) -> list[tuple[str, T]]:
    return sorted(instances.items(), key=lambda item: item[0].lower())


class Topology:
    """The mounts and firing sequences of a configuration, in index order and with their groups resolved."""

    def __init__(self, config: AcousticConfig) -> None:
        self.mount_names, mounts = zip(*_in_name_order(config.sensorMount), strict=True)
        self.mounts = rigid_transform(
            [mount.position for mount in mounts], matrix_from_rpy(np.radians([mount.rotation for mount in mounts]))
        )
        """[mounts, 4, 4] mount to sensor frame."""
        self.mounts.flags.writeable = False
        self.channel_count = config.channel_count()
        self.way_count = len(mounts) * self.channel_count
        self.corrections: list[str] = []
        """The references to nothing that were dropped or replaced."""

        groups = []
        for name, group in _in_name_order(config.rxGroup):
            indices = sorted(set(group.receiverIndices))
            if missing := [index for index in indices if index >= len(mounts)]:
                self.corrections.append(
                    f"rxGroup.{name}.receiverIndices: removed {missing}, since mounts count from 0 to {len(mounts) - 1}"
                )
            groups.append(tuple(index for index in indices if index < len(mounts)))

        self.sequences: list[tuple[Event, ...]] = []
        for name, sequence in _in_name_order(config.firingSeq):
            if missing := sorted({group for group in sequence.rxGroupId if group >= len(groups)}):
                self.corrections.append(
                    f"firingSeq.{name}.rxGroupId: replaced {missing} with group 0, "
                    f"since groups count from 0 to {len(groups) - 1}"
                )
            listeners = [groups[group if group < len(groups) else 0] for group in sequence.rxGroupId]
            self.sequences.append(
                tuple(map(Event, sequence.eventTimeNs, sequence.txSensorId, listeners, sequence.channel))
            )

    def way(self, receiver: int, channel: int) -> int:
        """Returns the index of a mount's signal way on a channel."""
        return receiver * self.channel_count + channel

    def direct_ways(self, cycle: int) -> dict[int, Event]:
        """Returns the ways on which a mount hears its own pulse in one sequence, each with the first such event."""
        direct: dict[int, Event] = {}
        for event in self.sequences[cycle]:
            if event.transmitter in event.receivers:
                direct.setdefault(self.way(event.transmitter, event.channel), event)
        return direct
