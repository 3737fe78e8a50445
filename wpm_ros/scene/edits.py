"""What has been spawned into a running scene and removed from it, and when."""

from collections.abc import Callable, Hashable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.changes import Change, Removed, Spawned
from wpm_ros.scene.data import Material, Scene
from wpm_ros.scene.motion import Motion

MAX_OBJECTS = 1000
"""The most spawned objects that exist at once."""
MAX_INSTANCES = 50_000
"""The most shapes that they have together."""
MAX_TRIANGLES = 5_000_000
"""The most triangles in the distinct meshes of one object."""
MAX_ADDED_MATERIALS = 4096
"""The most distinct materials that spawned objects bring, over the life of a simulation."""
MAX_ADDED_IDS = 2**24
"""The most instance ids that are given out between two resets."""


def spawned_path(name: str) -> str:
    """Returns the path of the spawned object that has this name."""
    return f"/Spawned/{name}"


class SceneEdits:
    """These are a scene's edits, each with its time, so that a capture that is traced late still sees its own moment.

    The loaded `Scene` never changes. One thread edits, and others read while they hold the motion's lock.
    """

    def __init__(self, scene: Scene, motion: Motion) -> None:
        self._scene, self._motion = scene, motion
        self.listeners: list[Callable[[Change], None]] = []
        """Each is called after every edit. A reset calls none."""
        self.has_dynamics = False
        """Whether some listener makes rigid bodies of the objects that are spawned as dynamic."""
        self.spawned: dict[str, Spawned] = {}
        """The objects that exist now, by path, oldest first."""
        self.remembered: dict[int, Spawned] = {}
        """Those, and the removed ones that a capture may still see, by root node, oldest first."""
        self.removed: set[str] = set()
        """The paths of the loaded prims that were removed, without those below them."""
        self.materials = list(scene.materials)
        """The loaded materials, and then those that were added. It only ever grows."""
        self.class_names = list(scene.class_names)
        self.row_count = len(scene.instances.meshes)
        """How many instance ids have been given out."""
        self.revision = 0
        """A number that grows with every change to any of the above."""
        self.material_listener: Callable[[Sequence[Material]], None] = lambda _: None
        """Is given new materials before they are added, and may refuse them by raising."""
        self._material_rows: dict[Hashable, int] = {}
        self._instance_count = 0

    def spawn(self, time_ns: int, path: str, part: Scene, matrix: Floats, *, dynamic: bool = False) -> Spawned:
        """Adds a part at a [4, 4] world pose. Raises ValueError past a limit, and then nothing has changed."""
        self._check_limits(part)
        root = self._motion.nodes.free_run(1 + len(part.hierarchy.parents))
        slot_materials = self._rows_of(part.materials)[part.instances.slot_materials]
        with self._motion.lock:
            self.class_names += [name for name in part.class_names if name not in self.class_names]
            classes = np.array([self.class_names.index(name) for name in part.class_names], np.int32)
            spawned = Spawned(
                time_ns, path, root, part, self.row_count, slot_materials, classes[part.instances.classes], dynamic
            )
            self._motion.add(root, path, matrix, part.hierarchy, spawned.playback)
            self.spawned[path] = self.remembered[root] = spawned
            self.row_count = int(spawned.rows.max()) + 1
            self._instance_count += len(spawned.classes)
            self.revision += 1
        self.announce(spawned)
        return spawned

    def remove(self, time_ns: int, path: str, nodes: NDArray[np.int32]) -> None:
        """Makes a prim's nodes vanish from `time_ns` on."""
        with self._motion.lock:
            self._motion.remove(nodes, time_ns)
            spawned = self.spawned.pop(path, None)
            if spawned:
                self._instance_count -= len(spawned.classes)
            elif nodes[0] < self._motion.nodes.loaded_count:
                self.removed.add(path)
            self.revision += 1
        self.announce(Removed(time_ns, path, nodes))
        if spawned and spawned.time_ns == time_ns:
            self._forget([spawned.node])  # No capture can have seen it.

    def announce(self, change: Change) -> None:
        """Tells the listeners of an edit."""
        for listener in self.listeners:
            listener(change)

    def objects(self) -> list[Spawned]:
        """Returns the remembered objects, oldest first. Any thread may call it."""
        with self._motion.lock:
            return list(self.remembered.values())

    def materials_during(self, start_ns: int, end_ns: int) -> NDArray[np.intp]:
        """Returns the rows of the loaded materials, and those of the spawned objects that exist during a window."""
        loaded = len(self._scene.materials)
        with self._motion.lock:
            objects = self.objects() if len(self.materials) > loaded else []
            spawned_ns = np.array([each.time_ns for each in objects], np.int64)
            removed_ns = self._motion.removed_ns[[each.node for each in objects]]
        present = compress(objects, exist_during(spawned_ns, removed_ns, start_ns, end_ns))
        return np.unique(np.concatenate([np.arange(loaded), *(each.slot_materials for each in present)]))

    def forget_before(self, time_ns: int) -> None:
        """Frees the objects that were removed before `time_ns`, so that memory stays flat."""
        self._forget([root for root in self.remembered if self._motion.removed_ns[root] < time_ns])

    def reset(self) -> None:
        """Undoes every edit. Ids start again too, so that the same calls give the same bytes."""
        with self._motion.lock:
            if self.row_count == len(self._scene.instances.meshes) and not self.removed:
                return
            self._forget(list(self.remembered))
            self._motion.restore_removed()
            self.spawned.clear()
            self.removed.clear()
            self.class_names = list(self._scene.class_names)
            self.row_count, self._instance_count = len(self._scene.instances.meshes), 0
            self.revision += 1

    def _forget(self, roots: Sequence[int]) -> None:
        with self._motion.lock:
            for root in roots:
                self._motion.drop(root)
                del self.remembered[root]
                self.revision += 1

    def _check_limits(self, part: Scene) -> None:
        count = len(part.instances.meshes)
        triangles = sum(len(mesh.triangles) for mesh in part.meshes)
        if not count:
            raise ValueError(f"{part.source} has no visible geometry")
        if len(self.spawned) >= MAX_OBJECTS:
            raise ValueError(f"at most {MAX_OBJECTS:,} spawned objects can exist at once; remove some")
        if self._instance_count + count > MAX_INSTANCES:
            raise ValueError(f"spawned objects can have {MAX_INSTANCES:,} shapes in all, and this would be more")
        if triangles > MAX_TRIANGLES:
            raise ValueError(f"{part.source} has {triangles:,} triangles, and an object can have {MAX_TRIANGLES:,}")
        if self.row_count + count > len(self._scene.instances.meshes) + MAX_ADDED_IDS:
            raise ValueError(f"all {MAX_ADDED_IDS:,} instance ids have been given out; reset the simulation")

    def _rows_of(self, materials: Sequence[Material]) -> NDArray[np.int32]:
        """Returns each material's row, and adds those that are new."""
        keys = [repr(material) for material in materials]
        new = {key: material for key, material in zip(keys, materials, strict=True) if key not in self._material_rows}
        if len(self._material_rows) + len(new) > MAX_ADDED_MATERIALS:
            raise ValueError(f"spawned objects can bring {MAX_ADDED_MATERIALS:,} materials, and this would be more")
        if new:
            self.material_listener(list(new.values()))
            self._material_rows |= {key: row for row, key in enumerate(new, len(self.materials))}
            self.materials += new.values()
        return np.array([self._material_rows[key] for key in keys], np.int32)


def exist_during(
    spawned_ns: NDArray[np.int64], removed_ns: NDArray[np.int64], start_ns: int, end_ns: int
) -> NDArray[np.bool_]:
    """Says which things exist during a window. An edit does not count for a capture that ends at its very time."""
    return (spawned_ns < end_ns) & (removed_ns >= min(start_ns + 1, end_ns))
