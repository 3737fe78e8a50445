"""Images with their CameraInfo, in an optical frame. A camera is traced only while it has a subscriber."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from wpm_ros.core.constants import ZERO_CELSIUS_K
from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import rigid_transform
from wpm_ros.core.topic_names import in_namespace
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.base.ros.detections import vision_msgs
from wpm_ros.sensors.base.ros.messages import fill, point_cloud
from wpm_ros.sensors.base.ros.output import Messages, Output, StaticFrame, Topic
from wpm_ros.sensors.camera.color import Camera
from wpm_ros.sensors.camera.imager import Imager
from wpm_ros.sensors.camera.optics import SENSOR_FROM_OPTICAL

ImagerT = TypeVar("ImagerT", bound=Imager[Any])

_MASKS = ("instance", "class")


class _ImagerOutput(Output[ImagerT]):
    """The topics and the optical frame that both cameras have."""

    on_demand = True
    encodings: ClassVar[dict[str, str]]
    """The encoding of each image topic."""

    @abstractmethod
    def images(self, frame: Frame) -> dict[str, NDArray[Any]]:
        """Returns the pixels of each image topic."""

    def topics(self) -> Mapping[str, Topic]:
        return {"camera_info": Topic(CameraInfo)} | dict.fromkeys(self.encodings, Topic(Image))

    def static_frames(self) -> Iterable[StaticFrame]:
        if self._optical_frame == self.names.frames[0]:
            return []
        return [StaticFrame(self.names.frames[0], self._optical_frame, rigid_transform((0, 0, 0), SENSOR_FROM_OPTICAL))]

    def messages(self, frame: Frame) -> Messages:
        model, lens = self.model, self.model.lens
        common = {
            "header": self.header(frame.start_ns, self._optical_frame),
            "width": lens.width,
            "height": lens.height,
        }
        matrices = {"k": np.ravel(lens.matrix), "r": model.rectification.ravel(), "p": model.projection.ravel()}
        yield "camera_info", CameraInfo(distortion_model=lens.model, d=lens.distortion, **common, **matrices)
        for topic, pixels in self.images(frame).items():
            image = Image(encoding=self.encodings[topic], step=pixels[0].nbytes, **common)
            fill(image.data, pixels.view(np.uint8))
            yield topic, image

    @property
    def _optical_frame(self) -> str:
        chosen: str = self.model.config.optical_frame_id
        return in_namespace(self.names.namespace, chosen).lstrip("/") or f"{self.names.frames[0]}_optical"


class CameraOutput(_ImagerOutput[Camera]):
    """The topics of a colour and depth camera."""

    encodings: ClassVar = {"image": "rgb8", "depth": "32FC1", "instance": "32SC1", "class": "32SC1"}

    def topics(self) -> Mapping[str, Topic]:
        extras = self.model.config.extras
        topics = {name: topic for name, topic in super().topics().items() if name not in _MASKS or name in extras}
        if "points" in extras:
            topics["points"] = Topic(PointCloud2)
        if "boxes" in extras:
            topics["boxes"] = Topic(vision_msgs().Detection2DArray)
        return topics

    def trace(self, capture: Capture) -> Frame:
        return self.model.trace_some(capture, [name for name in self.model.config.extras if self.is_wanted(name)])

    def images(self, frame: Frame) -> dict[str, NDArray[Any]]:
        return {name: frame[name] for name in self.encodings if name in frame}

    def messages(self, frame: Frame) -> Messages:
        yield from super().messages(frame)
        header = self.header(frame.start_ns, self._optical_frame)
        if "points" in frame:
            points = frame["points"]
            if header.frame_id == self.names.frames[0]:
                points = points @ SENSOR_FROM_OPTICAL.T
            yield "points", point_cloud(header, _colored_points(points, frame["image"]), is_dense=False)
        if "boxes" in frame:
            yield "boxes", _detections(header, frame, self.model.world.edits.class_names)


class ThermalCameraOutput(_ImagerOutput[Imager[Any]]):
    """The topics of a thermal camera."""

    encodings: ClassVar = {"image": "mono16", "radiance": "32FC1"}

    def images(self, frame: Frame) -> dict[str, NDArray[Any]]:
        centikelvins = np.rint(100 * (frame["temperature"] + ZERO_CELSIUS_K)).clip(0, 2**16 - 1)
        return {"image": centikelvins.astype(np.uint16), "radiance": frame["radiance"]}


def _colored_points(points: NDArray[np.float32], image: NDArray[np.uint8]) -> NDArray[np.void]:
    """Returns the organised cloud, with each colour packed as rviz2 and PCL read it."""
    words = np.zeros((*points.shape[:2], 4), np.float32)
    words[..., :3] = points
    words.view(np.uint8)[..., 12:15] = image[..., ::-1]
    return words.view([(name, np.float32) for name in ("x", "y", "z", "rgb")])[..., 0]


def _detections(header: Header, frame: Frame, class_names: Sequence[str]) -> Any:
    """Returns a frame's boxes as a Detection2DArray. Each covers its first and last pixels whole."""
    types = vision_msgs()
    message = types.Detection2DArray(header=header)
    objects = zip(frame["boxes"].tolist(), frame["box_classes"].tolist(), frame["box_names"].tolist(), strict=True)
    for (left, top, right, bottom), class_row, name in objects:
        hypothesis = types.ObjectHypothesis(class_id=class_names[class_row], score=1.0)
        detection = types.Detection2D(
            header=header, results=[types.ObjectHypothesisWithPose(hypothesis=hypothesis)], id=name
        )
        box = detection.bbox
        box.center.position.x, box.center.position.y = (left + right) / 2, (top + bottom) / 2
        box.size_x, box.size_y = right - left + 1.0, bottom - top + 1.0
        message.detections.append(detection)
    return message
