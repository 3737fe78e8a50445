"""Images with their CameraInfo, in an optical frame. A camera is traced only while it has a subscriber."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, Image

from wpm_ros.core.constants import ZERO_CELSIUS_K
from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import rigid_transform
from wpm_ros.core.topic_names import in_namespace
from wpm_ros.sensors.base.ros.messages import fill
from wpm_ros.sensors.base.ros.output import Messages, Output, StaticFrame, Topic
from wpm_ros.sensors.camera.imager import Imager
from wpm_ros.sensors.camera.optics import SENSOR_FROM_OPTICAL


class _ImagerOutput(Output[Imager[Any]]):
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
        pinhole = self.model.pinhole
        common = {
            "header": self.header(frame.start_ns, self._optical_frame),
            "width": pinhole.width,
            "height": pinhole.height,
        }
        matrices = {"k": np.ravel(pinhole.matrix), "r": np.eye(3).ravel(), "p": (pinhole.matrix @ np.eye(3, 4)).ravel()}
        yield "camera_info", CameraInfo(distortion_model="plumb_bob", d=[0.0] * 5, **common, **matrices)
        for topic, pixels in self.images(frame).items():
            image = Image(encoding=self.encodings[topic], step=pixels[0].nbytes, **common)
            fill(image.data, pixels.view(np.uint8))
            yield topic, image

    @property
    def _optical_frame(self) -> str:
        chosen: str = self.model.config.optical_frame_id
        return in_namespace(self.names.namespace, chosen).lstrip("/") or f"{self.names.frames[0]}_optical"


class CameraOutput(_ImagerOutput):
    """The topics of a colour and depth camera."""

    encodings: ClassVar = {"image": "rgb8", "depth": "32FC1"}

    def images(self, frame: Frame) -> dict[str, NDArray[Any]]:
        return {"image": frame["image"], "depth": frame["depth"]}


class ThermalCameraOutput(_ImagerOutput):
    """The topics of a thermal camera."""

    encodings: ClassVar = {"image": "mono16", "radiance": "32FC1"}

    def images(self, frame: Frame) -> dict[str, NDArray[Any]]:
        centikelvins = np.rint(100 * (frame["temperature"] + ZERO_CELSIUS_K)).clip(0, 2**16 - 1)
        return {"image": centikelvins.astype(np.uint16), "radiance": frame["radiance"]}
