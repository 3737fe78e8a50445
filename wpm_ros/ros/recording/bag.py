"""Writes ROS messages to a rosbag2 bag in MCAP, which takes its name only once it is whole."""

import inspect
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rclpy.serialization import serialize_message
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from wpm_ros.core.resources import resource_path
from wpm_ros.sensors.base.ros.output import Topic

_FOREVER = QosTime(9223372036, 854775807)
_BAG_SUFFIXES = (".mcap", ".db3", ".db3-shm", ".db3-wal", ".zstd")


class Bag:
    """A bag that is open for writing."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}
        self._types = get_typestore(Stores.ROS2_JAZZY)
        self._register("wpm_ros", resource_path().with_name("msg"))

    def _register(self, package: str, folder: Path) -> None:
        for file in sorted(folder.glob("*.msg")):
            self._types.register(get_types_from_msg(file.read_text("utf-8"), f"{package}/msg/{file.stem}"))

    def add_topic(self, name: str, topic: Topic) -> None:
        """Adds a topic that a player will offer as the driver does: reliably, and to late readers if latched."""
        if topic.type_name not in self._types.fielddefs:  # Such as those of vision_msgs, which is not in ROS's core.
            package = topic.type_name.partition("/")[0]
            for prefix in Path(inspect.getfile(topic.message_type)).parents:
                self._register(package, prefix / "share" / package / "msg")
        qos = Qos(
            history=QosHistory.KEEP_LAST,
            depth=1 if topic.latched else 10,
            reliability=QosReliability.RELIABLE,
            durability=QosDurability.TRANSIENT_LOCAL if topic.latched else QosDurability.VOLATILE,
            deadline=_FOREVER,
            lifespan=_FOREVER,
            liveliness=QosLiveliness.AUTOMATIC,
            liveliness_lease_duration=_FOREVER,
            avoid_ros_namespace_conventions=False,
        )
        self._connections[name] = self._writer.add_connection(
            name, topic.type_name, typestore=self._types, offered_qos_profiles=[qos]
        )

    def write(self, name: str, time_ns: int, message: Any) -> None:
        connection = self._connections[name]
        # ROS leaves stray memory in the padding between fields; encoded again, equal messages are equal bytes.
        decoded = self._types.deserialize_cdr(serialize_message(message), connection.msgtype)
        self._writer.write(connection, time_ns, self._types.serialize_cdr(decoded, connection.msgtype))

    def counts(self) -> dict[str, int]:
        """The number of messages written so far, by topic."""
        return {name: self._writer.counts[connection.id] for name, connection in self._connections.items()}


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Raises OSError unless a bag may be put at `path`. Whatever is not a bag is never replaced."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: there is no folder {path.parent}")
    if not path.exists() and not path.is_symlink():
        return
    files = list(path.iterdir()) if path.is_dir() else [path]
    if not all(file.is_file() and (file.name == "metadata.yaml" or file.suffix in _BAG_SUFFIXES) for file in files):
        raise FileExistsError(f"{path} exists and is not just a bag, so it is never replaced; choose another name")
    if files and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or replace it with --overwrite")


@contextmanager
def new_bag(path: Path, *, overwrite: bool) -> Iterator[Bag]:
    """Opens a bag: a folder, or a single file if `path` ends in .mcap. After an error, `path` is as it was."""
    check_destination(path, overwrite=overwrite)
    target = path.resolve()
    is_file = path.suffix == ".mcap"
    scratch = Path(tempfile.mkdtemp(prefix=f"{target.name}.partial-", dir=target.parent))
    folder, old = scratch / "new" / target.name, scratch / "old"
    try:
        with Writer(folder, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
            yield Bag(writer)
    except BaseException:
        shutil.rmtree(scratch)
        raise
    whole = next(folder.glob("*.mcap")) if is_file else folder
    try:
        check_destination(path, overwrite=overwrite)
    except OSError as error:
        raise FileExistsError(f"{error}. The new bag is in {whole}") from None
    # Renames only, so that a kill at any moment leaves both bags whole.
    if target.exists():
        target.rename(old)
    whole.rename(target)
    shutil.rmtree(scratch)
