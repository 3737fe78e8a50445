"""This module poses the points of a gprim by its UsdSkel blend shapes and skeleton."""

from itertools import pairwise

import numpy as np
from pxr import Usd, UsdGeom, UsdSkel, Vt

from wpm_ros.core.rotations import Floats
from wpm_ros.usd.geometry.meshes import Points, Poses
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.time_codes import TimeCodes, sample_codes
from wpm_ros.usd.stage.values import vectors

JOINT_STEP_DEG = 5.0
"""The most that a joint turns between keys, where vertices move along chords."""


class SkinFinder:
    """The skin finder looks up the skeleton and the joint weights that are bound to a gprim."""

    def __init__(self, stage: Usd.Stage, time_codes: TimeCodes) -> None:
        self._stage = stage
        self._time_codes = time_codes
        self._cache = UsdSkel.Cache()
        self._roots: dict[str, dict[str, tuple[UsdSkel.Skeleton, UsdSkel.SkinningQuery]]] = {}
        self._codes: dict[Usd.Prim, list[float]] = {}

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
        bound, skinning = self._roots[root_path][path]
        # The query's own prim is the prototype's inside an instance, so it says nothing of where the skeleton is.
        prim, skeleton = bound.GetPrim(), self._cache.GetSkelQuery(bound)
        if not skeleton:
            raise PrimError("its skeleton is not valid")
        if prim not in self._codes:
            self._codes[prim] = self._skeleton_codes(skeleton)
        return Skin(prim, skeleton, skinning, self._codes[prim])

    def _skeleton_codes(self, skeleton: UsdSkel.SkeletonQuery) -> list[float]:
        """Returns the time codes of a skeleton's samples, with more between them where a joint turns far."""
        animation = skeleton.GetAnimQuery()
        if not animation:
            return []
        attributes = animation.GetPrim().GetAttributes()
        codes = sample_codes(attributes)
        if self._time_codes.is_held:
            return self._time_codes.with_left_limits(codes)
        axes = [_joint_axes(skeleton, code) for code in codes]
        refined = codes[:1]
        for (start, end), (before, after) in zip(pairwise(codes), pairwise(axes), strict=True):
            cosine = (np.einsum("jab,jab->j", before, after).min(initial=3) - 1) / 2
            steps = np.ceil(np.degrees(np.arccos(np.clip(cosine, -1, 1))) / JOINT_STEP_DEG)
            refined += np.linspace(start, end, max(int(steps), 1) + 1)[1:].tolist()
        return self._time_codes.with_left_limits(refined) if self._time_codes.may_jump(attributes) else refined


def _joint_axes(skeleton: UsdSkel.SkeletonQuery, code: float) -> Floats:
    """Returns each joint's [3, 3] unit axes in the skeleton's space."""
    axes = np.array(skeleton.ComputeJointSkelTransforms(code) or ()).reshape(-1, 4, 4)[:, :3, :3]
    return np.nan_to_num(axes / np.maximum(np.linalg.norm(axes, axis=2, keepdims=True), 1e-30))


class Skin:
    """A skin ties the points of one gprim to its skeleton and its blend shapes."""

    def __init__(
        self,
        skeleton_prim: Usd.Prim,
        skeleton: UsdSkel.SkeletonQuery,
        skinning: UsdSkel.SkinningQuery,
        codes: list[float],
    ) -> None:
        self._stage = skeleton_prim.GetStage()
        self._skeleton_prim = skeleton_prim
        self._skeleton = skeleton
        self._skinning = skinning
        self._prim = skinning.GetPrim()
        self._blends = None
        if skinning.HasBlendShapes() and skeleton.GetAnimQuery():
            self._blends = UsdSkel.BlendShapeQuery(UsdSkel.BindingAPI(self._prim))
            self._blend_indices = self._blends.ComputeBlendShapePointIndices()
            self._blend_offsets = self._blends.ComputeSubShapePointOffsets()
        own_codes = sample_codes([self._prim.GetAttribute("points")])
        self._codes = sorted({*codes, *own_codes, *skinning.GetTimeSamples(), *self._placement_codes()})

    def poses(self, rest: Points | None = None) -> Poses:
        """Returns the gprim's poses. `rest` stands in for the points of a primitive, which has none."""
        return Poses(self._codes, lambda code: self._points_at(code, rest))

    def _placement_codes(self) -> list[float]:
        """Returns the time codes at which the skeleton moves against the mesh."""
        mesh, skeleton = (set(prim.GetPath().GetPrefixes()) for prim in (self._prim, self._skeleton_prim))
        between = (UsdGeom.Xformable(self._stage.GetPrimAtPath(path)) for path in mesh ^ skeleton)
        return [code for each in between if each.TransformMightBeTimeVarying() for code in each.GetTimeSamples()]

    def _points_at(self, code: float, rest: Points | None) -> Points:
        if rest is None:
            rest = vectors(self._prim.GetAttribute("points").Get(code), "points")
        points = Vt.Vec3fArray.FromNumpy(rest.astype(np.float32))
        if self._blends:
            self._blend(points, code)
        if not self._skinning.HasJointInfluences():
            return np.array(points)
        joints = self._skeleton.ComputeSkinningTransforms(code)
        if not joints or not self._skinning.ComputeSkinnedPoints(joints, points, code):
            raise PrimError("it cannot be skinned: its joint indices and weights do not fit its points and skeleton")
        transforms = UsdGeom.XformCache(code)
        skeleton, mesh = (transforms.GetLocalToWorldTransform(prim) for prim in (self._skeleton_prim, self._prim))
        to_mesh = np.array(skeleton * mesh.GetInverse())
        skinned: Points = np.asarray(points) @ to_mesh[:3, :3] + to_mesh[3, :3]
        return skinned

    def _blend(self, points: Vt.Vec3fArray, code: float) -> None:
        assert self._blends
        animation = self._skeleton.GetAnimQuery()
        by_name = dict(
            zip(animation.GetBlendShapeOrder(), animation.ComputeBlendShapeWeights(code) or (), strict=False)
        )
        weights = Vt.FloatArray([by_name.get(name, 0.0) for name in self._skinning.GetBlendShapeOrder()])
        parts = self._blends.ComputeSubShapeWeights(weights)
        if not self._blends.ComputeDeformedPoints(*parts, self._blend_indices, self._blend_offsets, points):
            raise PrimError("its blend shapes do not fit its points")
