"""This module poses the points of a gprim by its UsdSkel blend shapes and skeleton.

Loading copies the joints' transforms and the weights. USD's array functions, which need no stage, apply them later.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Usd, UsdGeom, UsdSkel, Vt

from wpm_ros.core.rotations import Floats
from wpm_ros.usd.geometry.deformation import BYTES_PER_KEY, Points, Pose, Step
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.time_codes import TimeCodes, sample_codes
from wpm_ros.usd.stage.values import vectors

JOINT_STEP_DEG = 5.0
"""The most that a joint turns between keys, where vertices move along chords."""

_MATRIX_BYTES = 128
_INFLUENCE_BYTES = 8
_LEAST_BLEND_WEIGHT = 1e-6
"""USD does not apply a blend shape with a smaller weight."""


class SkeletonMotion:
    """A skeleton motion is one skeleton playing one animation. All the gprims that it moves share its transforms."""

    def __init__(self, query: UsdSkel.SkeletonQuery, time_codes: TimeCodes) -> None:
        self._query = query
        self.joint_names = list(query.GetJointOrder())
        self.animation = query.GetAnimQuery()
        self.codes = self._refined_codes(time_codes) if self.animation else []
        self._transforms: dict[float, Vt.Matrix4dArray] = {}
        self._counted_codes: set[float] = set()

    def joint_rows(self, names: Sequence[str]) -> NDArray[np.int32]:
        """Returns each joint's row in the transforms. A joint that the skeleton lacks gets the last, the identity."""
        rows = {name: row for row, name in enumerate(self.joint_names)}
        return np.array([rows.get(name, len(self.joint_names)) for name in names], np.int32)

    def transforms_at(self, code: float) -> Vt.Matrix4dArray:
        """Returns each joint's transform from its bind pose to its pose at a time code, and then the identity."""
        if code not in self._transforms:
            transforms = self._query.ComputeSkinningTransforms(code)
            if not transforms:
                raise PrimError("it cannot be skinned: its skeleton's transforms do not fit its joints")
            if not np.isfinite(transforms).all():
                raise PrimError("it cannot be skinned: a joint's transform is not finite")
            self._transforms[code] = Vt.Matrix4dArray.FromNumpy(np.concatenate([transforms, [np.eye(4)]]))
        return self._transforms[code]

    def bytes_needed(self, codes: Sequence[float]) -> int:
        """Returns the size of the transforms at those of these time codes that no other gprim has counted."""
        counted = len(self._counted_codes)
        self._counted_codes.update(codes)
        return (len(self._counted_codes) - counted) * len(self.joint_names) * _MATRIX_BYTES

    def _refined_codes(self, time_codes: TimeCodes) -> list[float]:
        """Returns the time codes of the animation's samples, with more between them where a joint turns far."""
        attributes = self.animation.GetPrim().GetAttributes()
        codes = sample_codes(attributes)
        if time_codes.is_held:
            return time_codes.with_left_limits(codes)
        axes = map(self._joint_axes, codes)
        refined = codes[:1]
        for (start, end), (before, after) in zip(pairwise(codes), pairwise(axes), strict=True):
            cosine = (np.einsum("jab,jab->j", before, after).min(initial=3) - 1) / 2
            steps = np.ceil(np.degrees(np.arccos(np.clip(cosine, -1, 1))) / JOINT_STEP_DEG)
            refined += np.linspace(start, end, max(int(steps), 1) + 1)[1:].tolist()
        return time_codes.with_left_limits(refined) if time_codes.may_jump(attributes) else refined

    def _joint_axes(self, code: float) -> Floats:
        """Returns each joint's [3, 3] unit axes in the skeleton's space."""
        axes = np.array(self._query.ComputeJointSkelTransforms(code) or ()).reshape(-1, 4, 4)[:, :3, :3]
        return np.nan_to_num(axes / np.maximum(np.linalg.norm(axes, axis=2, keepdims=True), 1e-30))


class SkinFinder:
    """The skin finder looks up the skeleton and the joint weights that are bound to a gprim."""

    def __init__(self, stage: Usd.Stage, time_codes: TimeCodes) -> None:
        self._stage = stage
        self._time_codes = time_codes
        self._cache = UsdSkel.Cache()
        self._roots: dict[str, dict[str, tuple[UsdSkel.Skeleton, UsdSkel.SkinningQuery]]] = {}
        self._motions: dict[tuple[Usd.Prim, Usd.Prim | None], SkeletonMotion] = {}

    def find(self, root_path: str, path: str) -> "Skin | None":
        """Returns the skin of the gprim at `path`, under the SkelRoot at `root_path`, or None if it has none."""
        if root_path not in self._roots:
            root = UsdSkel.Root(self._stage.GetPrimAtPath(root_path))
            descendants = Usd.TraverseInstanceProxies(Usd.PrimIsActive & Usd.PrimHasDefiningSpecifier)
            self._cache.Populate(root, descendants)
            self._roots[root_path] = {
                str(target.GetPrim().GetPath()): (binding.GetSkeleton(), target)
                for binding in self._cache.ComputeSkelBindings(root, descendants)
                for target in binding.GetSkinningTargets()
            }
        if path not in self._roots[root_path]:
            return None
        skeleton, skinning = self._roots[root_path][path]
        query = self._cache.GetSkelQuery(skeleton)
        if not query:
            raise PrimError("its skeleton is not valid")
        # Inside an instance the query's prim is the prototype's, so instances that play one animation share a motion.
        animation = query.GetAnimQuery()
        key = query.GetPrim(), animation.GetPrim() if animation else None
        if key not in self._motions:
            self._motions[key] = SkeletonMotion(query, self._time_codes)
        return Skin(skeleton.GetPrim(), self._motions[key], skinning)


class _Influences(NamedTuple):
    """These are copies of the values that tie each point of a gprim to joints."""

    method: str
    bind_transform: Gf.Matrix4d
    joints: Vt.IntArray
    """Rows of the skeleton's transforms, `per_point` for each point."""
    weights: Vt.FloatArray
    per_point: int


class Skin:
    """A skin is the pose source of a gprim that is bound to a skeleton."""

    def __init__(self, skeleton: Usd.Prim, motion: SkeletonMotion, skinning: UsdSkel.SkinningQuery) -> None:
        self._skeleton = skeleton
        self._motion = motion
        self._skinning = skinning
        self._prim = skinning.GetPrim()
        self._points = self._prim.GetAttribute("points")
        self._blend_shapes = None
        if skinning.HasBlendShapes() and motion.animation:
            self._blend_shapes = _BlendShapes(skinning, motion.animation)

        skeleton_path, own_path = skeleton.GetPath(), self._prim.GetPath()
        stage = skeleton.GetStage()
        self._ancestor = stage.GetPrimAtPath(own_path.GetCommonPrefix(skeleton_path))
        paths_between = set(own_path.GetPrefixes()) ^ set(skeleton_path.GetPrefixes())
        between = [UsdGeom.Xformable(stage.GetPrimAtPath(path)) for path in paths_between]
        moving = [each for each in between if each.TransformMightBeTimeVarying()]
        self._skeleton_moves = bool(moving) or any(each.GetResetXformStack() for each in between)
        """Whether the skeleton may move against the gprim."""

        point_codes = sample_codes([self._points])
        influence_codes = _influence_codes(skinning)
        placement_codes = [code for each in moving for code in each.GetTimeSamples()]
        self.codes = sorted({*motion.codes, *point_codes, *influence_codes, *placement_codes})
        self._points_vary = bool(point_codes)
        self._influences_vary = bool(influence_codes)

        # The poses share whatever does not vary.
        self._rest: Points | None = None
        self._influences: _Influences | None = None
        self._to_gprim: Floats | None = None

    def missing_joints(self) -> list[str]:
        """Returns the joints that the gprim names in `skel:joints` and that its skeleton lacks."""
        known = set(self._motion.joint_names)
        return [name for name in self._skinning.GetJointOrder() or () if name not in known]

    def use_points(self, points: Points) -> None:
        """Sets the rest points of a primitive, which has no `points` attribute."""
        self._rest = points
        self._points_vary = False

    def pose_at(self, code: float) -> Pose:
        """Returns the rest points at a time code, with the steps that blend and skin them."""
        if self._rest is None or self._points_vary:
            self._rest = vectors(self._points.Get(code), "points").astype(np.float32)
        point_count = len(self._rest)
        steps: list[Step] = []
        if self._blend_shapes:
            steps.append(self._blend_shapes.step_at(code, point_count))
        if self._skinning.HasJointInfluences() and point_count:
            transforms = self._motion.transforms_at(code)
            influences = self._influences
            is_stale = influences is None or len(influences.joints) != point_count * influences.per_point
            if influences is None or is_stale or self._influences_vary:
                influences = self._read_influences(code, point_count)
                self._influences = influences
            if self._to_gprim is None or self._skeleton_moves:
                self._to_gprim = self._skeleton_to_gprim(code)
            steps.append(partial(_skinned, influences, transforms, self._to_gprim))
        return Pose(self._rest, tuple(steps))

    def bytes_needed(self, codes: Sequence[float]) -> int:
        """Returns the size of what differs from pose to pose."""
        per_key = BYTES_PER_KEY
        if self._points_vary or self._influences_vary:
            points = vectors(self._points.Get(codes[0]) if self._points else None, "points")
            if self._points_vary:
                per_key += points.nbytes
            if self._influences_vary:
                per_key += len(points) * self._skinning.GetNumInfluencesPerComponent() * _INFLUENCE_BYTES
        return len(codes) * per_key + self._motion.bytes_needed(codes)

    def _read_influences(self, code: float, point_count: int) -> _Influences:
        skinning = self._skinning
        found = skinning.ComputeVaryingJointInfluences(point_count, code) or ((), ())
        joints = np.asarray(found[0], np.int32)
        weights = np.asarray(found[1], np.float32)
        per_point = skinning.GetNumInfluencesPerComponent()
        own_order = skinning.GetJointOrder()
        names = self._motion.joint_names if own_order is None else own_order
        fits_points = len(joints) == len(weights) == point_count * per_point
        if not (fits_points and joints.min() >= 0 and joints.max() < len(names) and np.isfinite(weights).all()):
            raise PrimError("it cannot be skinned: its joint indices and weights do not fit its points and skeleton")
        return _Influences(
            skinning.GetSkinningMethod(),
            skinning.GetGeomBindTransform(code),
            Vt.IntArray.FromNumpy(self._motion.joint_rows(names)[joints]),
            Vt.FloatArray.FromNumpy(weights),
            per_point,
        )

    def _skeleton_to_gprim(self, code: float) -> Floats:
        """Returns the [4, 4] transform from the skeleton's space to the gprim's, for row vectors."""
        transforms = UsdGeom.XformCache(code)
        skeleton, skeleton_resets = transforms.ComputeRelativeTransform(self._skeleton, self._ancestor)
        gprim, gprim_resets = transforms.ComputeRelativeTransform(self._prim, self._ancestor)
        if skeleton_resets or gprim_resets:
            skeleton = transforms.GetLocalToWorldTransform(self._skeleton)
            gprim = transforms.GetLocalToWorldTransform(self._prim)
        return np.array(skeleton * gprim.GetInverse())


class _BlendShapes:
    """These are copies of a gprim's blend shapes, with the animation that weights them."""

    def __init__(self, skinning: UsdSkel.SkinningQuery, animation: UsdSkel.AnimQuery) -> None:
        self._names = list(skinning.GetBlendShapeOrder())
        self._animation = animation
        self._animated_names = list(animation.GetBlendShapeOrder())
        self._query = UsdSkel.BlendShapeQuery(UsdSkel.BindingAPI(skinning.GetPrim()))
        indices = [np.asarray(each, np.int32) for each in self._query.ComputeBlendShapePointIndices()]
        self._indices = [Vt.IntArray.FromNumpy(each) for each in indices]
        self._index_ranges = [(each.min(initial=0), each.max(initial=0)) for each in indices]
        offsets = self._query.ComputeSubShapePointOffsets()
        self._offsets = [Vt.Vec3fArray.FromNumpy(vectors(each, "offsets")) for each in offsets]

    def step_at(self, code: float, point_count: int) -> Step:
        """Returns the step that applies the blend shapes with their weights at a time code."""
        weight_of = dict(zip(self._animated_names, self._animation.ComputeBlendShapeWeights(code) or (), strict=False))
        weights = Vt.FloatArray([weight_of.get(name, 0.0) for name in self._names])
        blends = []
        # A sub-shape is a blend shape's main shape or one of its in-betweens.
        for weight, shape, sub_shape in zip(*self._query.ComputeSubShapeWeights(weights), strict=True):
            offsets, indices = self._offsets[sub_shape], self._indices[shape]
            if abs(weight) < _LEAST_BLEND_WEIGHT or not len(offsets):
                continue
            lowest, highest = self._index_ranges[shape]
            if len(offsets) != (len(indices) or point_count) or lowest < 0 or highest >= point_count:
                raise PrimError("its blend shapes do not fit its points")
            if not np.isfinite(weight):
                raise PrimError("a blend shape's weight is not finite")
            blends.append((weight, offsets, indices))
        return partial(_blended, blends)


def _influence_codes(skinning: UsdSkel.SkinningQuery) -> list[float]:
    """Returns when the weights change. The query's `GetTimeSamples` throws for a gprim without a bind transform."""
    attributes = [skinning.GetGeomBindTransformAttr()]
    for primvar in (skinning.GetJointIndicesPrimvar(), skinning.GetJointWeightsPrimvar()):
        if primvar:
            attributes += [primvar.GetAttr(), primvar.GetIndicesAttr()]
    return sample_codes(attributes)


def _blended(blends: list[tuple[float, Vt.Vec3fArray, Vt.IntArray]], rest: Points) -> Points:
    """Returns the points moved by each (weight, offsets, point indices)."""
    points = Vt.Vec3fArray.FromNumpy(rest.astype(np.float32, copy=False))
    for weight, offsets, indices in blends:
        UsdSkel.ApplyBlendShape(weight, offsets, indices, points)
    return np.array(points)


def _skinned(influences: _Influences, transforms: Vt.Matrix4dArray, to_gprim: Floats, rest: Points) -> Points:
    """Returns the points moved by the joints' transforms, in the gprim's space."""
    method, bind_transform, joints, weights, per_point = influences
    points = Vt.Vec3fArray.FromNumpy(rest.astype(np.float32, copy=False))
    UsdSkel.SkinPoints(method, bind_transform, transforms, joints, weights, per_point, points)
    skinned: Points = np.asarray(points) @ to_gprim[:3, :3] + to_gprim[3, :3]
    return skinned
