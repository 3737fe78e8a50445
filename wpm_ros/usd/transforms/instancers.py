"""Reads the instances of one PointInstancer: which there are, when they show, and where they go."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pxr import Usd, UsdGeom

from wpm_ros.core.rotations import Floats, split_stretch
from wpm_ros.scene.trajectory import Trajectory
from wpm_ros.usd.stage import limits
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.time_codes import TimeCodes, sample_codes, visibility_from
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import Integers, integers, value_of, vectors
from wpm_ros.usd.transforms.animation import POSITION_TOLERANCE_M

_IDENTITY = ("protoIndices", "ids")
_POSE = ("positions", "orientations", "orientationsf", "scales")
_RATES = ("velocities", "accelerations", "angularVelocities")


class InstancerRows:
    """This table holds the instances of a PointInstancer.

    It has a row for each pair of id and prototype that is ever shown, so an instance may come, go and change.
    """

    def __init__(self, prim: Usd.Prim, time_codes: TimeCodes, units: Units, keys: limits.Budget) -> None:
        self._prim = prim
        self._path = str(prim.GetPath())
        self._instancer = UsdGeom.PointInstancer(prim)
        self._time_codes = time_codes
        self._units = units
        self._keys = keys
        self.prototype_paths = self._instancer.GetPrototypesRel().GetForwardedTargets()
        self._follows_ids = bool(self._codes("ids"))
        self._membership_codes = self._codes(*_IDENTITY, "invisibleIds") or [0.0]

        shown_tags, total = [], 0
        for code in self._membership_codes:
            tags = self._tags(code)
            mask = np.array(self._instancer.ComputeMaskAtTime(code), bool)
            shown_tags.append(tags[mask] if len(mask) == len(tags) else tags)
            total += len(tags)
            if len(shown_tags) > 1:
                keys.check(total, self._path)
        self._row_tags = np.unique(np.concatenate(shown_tags)) if len(shown_tags) > 1 else np.sort(shown_tags[0])
        self.numbers, self.prototypes = np.divmod(self._row_tags, max(len(self.prototype_paths), 1))
        """Each row's index in the arrays, or its id where ids change over time; and its prototype."""
        self.visibility: NDArray[np.object_] | None = None
        """Each row's `Visibility`; None if all are always shown."""
        if any(len(tags) < len(self._row_tags) for tags in shown_tags):
            keys.check(len(shown_tags) * len(self._row_tags) // 8, self._path)
            shown = np.stack([np.isin(self._row_tags, tags) for tags in shown_tags], 1)
            # Rows that show at the same times share one Visibility.
            packed = np.packbits(shown, axis=1)
            as_bytes = packed.view(f"V{packed.shape[1]}").ravel()
            _, firsts, patterns = np.unique(as_bytes, return_index=True, return_inverse=True)
            times_ns = time_codes.to_ns(self._membership_codes)
            self.visibility = np.array([visibility_from(times_ns, shown[row]) for row in firsts], object)[patterns]

    def _codes(self, *names: str) -> list[float]:
        return sample_codes(self._prim.GetAttribute(name) for name in names)

    def _tags(self, code: float) -> Integers:
        """Returns one integer for each instance, which holds its identity and its prototype."""
        prototypes = integers(self._prim, "protoIndices", code)
        limits.INSTANCES.check(len(prototypes), self._path)
        if not len(prototypes) and len(vectors(value_of(self._prim, "positions", code), "positions")):
            raise PrimError("it has positions but no protoIndices")
        if len(prototypes) and not (prototypes.min() >= 0 and prototypes.max() < len(self.prototype_paths)):
            span = f"{prototypes.min()} to {prototypes.max()}"
            raise PrimError(f"protoIndices runs from {span}, but there are {len(self.prototype_paths)} prototypes")
        numbers = np.arange(len(prototypes))
        if self._follows_ids:
            ids = integers(self._prim, "ids", code).astype(np.int64)
            if len(ids) == len(np.unique(ids)) == len(prototypes) and np.abs(ids).max(initial=0) < 1 << 40:
                numbers = ids
        return numbers * len(self.prototype_paths) + prototypes

    def _transforms(self, code: float) -> tuple[Integers, Floats]:
        """Returns the rows that exist at a time, and their transforms to the instancer."""
        tags = self._tags(code)
        if not len(tags):
            return tags, np.empty((0, 4, 4))
        kind = UsdGeom.PointInstancer
        computed = self._instancer.ComputeInstanceTransformsAtTime(code, code, kind.ExcludeProtoXform, kind.IgnoreMask)
        if len(computed) != len(tags):
            raise PrimError("positions, orientations and scales must each have as many entries as protoIndices")
        matrices = np.asarray(computed).transpose(0, 2, 1)
        if not (matrices.max() < 1e15 and matrices.min() > -1e15):
            raise PrimError("positions, orientations or scales has a value that is not finite")
        rows = self._row_tags.searchsorted(tags).clip(max=len(self._row_tags) - 1)
        is_shown = self._row_tags[rows] == tags
        return rows[is_shown], self._units.conjugate(matrices if is_shown.all() else matrices[is_shown])

    @cached_property
    def motion(self) -> tuple[Floats, dict[int, Trajectory]]:
        """This is each row's transform at time zero, with the trajectories of the rows that move."""
        count, codes = len(self._row_tags), self._key_codes()
        if len(codes) < 2:
            rows, matrices = self._transforms(0.0)
            return (matrices[rows.argsort()] if self._follows_ids else matrices), {}

        self._keys.spend(count * len(codes), self._path)
        matrices, exists = np.empty((count, len(codes), 4, 4)), np.zeros((count, len(codes)), bool)
        for key, code in enumerate(codes):
            rows, found = self._transforms(code)
            matrices[rows, key], exists[rows, key] = found, True
        if not exists.all():  # An instance waits where it will appear, and stays where it was last.
            first_keys = exists.argmax(1)[:, None]
            nearest = np.maximum.accumulate(np.where(exists, np.arange(len(codes)), first_keys), 1)
            matrices = matrices[np.arange(count)[:, None], nearest]
        at_zero = matrices[:, 0].copy()
        rows, found = self._transforms(float(np.clip(0, codes[0], codes[-1])))
        at_zero[rows] = found

        times_ns, trajectories = self._time_codes.to_ns(codes), {}
        moving = np.flatnonzero((matrices != matrices[:, :1]).any((1, 2, 3)))
        for batch in np.array_split(moving, 1 + len(moving) * len(codes) // 100_000):
            positions = matrices[batch, :, :3, 3]
            rotations, stretches = split_stretch(matrices[batch, :, :3, :3])
            are_rigid = np.abs(stretches - np.eye(3)).max((1, 2, 3), initial=0) < 1e-6
            for index, row in enumerate(batch.tolist()):
                stretch = None if are_rigid[index] else stretches[index]
                trajectories[row] = Trajectory(times_ns, positions[index], rotations[index], stretch)
        return at_zero, trajectories

    def _key_codes(self) -> list[float]:
        """Returns the time codes that need a key.

        Between samples USD uses lines and slerp, as trajectories do, so only jumps and authored rates add keys.
        """
        codes = self._codes(*_POSE, *_RATES, *_IDENTITY)
        attributes = [self._prim.GetAttribute(name) for name in _POSE]
        has_rates = any(self._prim.GetAttribute(name).HasAuthoredValue() for name in _RATES)
        if not (has_rates or self._codes(*_IDENTITY) or self._time_codes.may_jump(attributes)):
            return codes
        between: list[float] = []
        for start, end in pairwise(codes):
            seconds = (end - start) / self._time_codes.codes_per_second
            acceleration = self._largest("accelerations", start)
            spin_deg_s = self._largest("angularVelocities", start)
            chords = np.sqrt(acceleration * self._units.meters_per_unit / (8 * POSITION_TOLERANCE_M))
            steps = int(np.ceil(min(seconds * max(chords, spin_deg_s / 90), limits.KEYS.most)))
            self._keys.check(len(self._row_tags) * (len(between) + steps), self._path)
            between += np.linspace(start, end, steps + 1)[1:-1].tolist()
        return sorted({*self._time_codes.with_left_limits(codes), *between})

    def _largest(self, name: str, code: float) -> float:
        """Returns the length of the longest vector in an array attribute."""
        values = np.nan_to_num(vectors(value_of(self._prim, name, code), name))
        length: float = np.linalg.norm(values, axis=1).max(initial=0)
        return length
