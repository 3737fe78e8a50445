"""A camera's boxes as vision_msgs, which is imported only for a camera that makes them."""

from collections.abc import Sequence

from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesis, ObjectHypothesisWithPose

from wpm_ros.core.frame import Frame
from wpm_ros.sensors.base.ros.output import Topic

BOXES_TOPIC = Topic(Detection2DArray)


def detections(header: Header, frame: Frame, class_names: Sequence[str]) -> Detection2DArray:
    """Returns a frame's boxes, each of which covers its first and last pixels whole."""
    message = Detection2DArray(header=header)
    objects = zip(frame["boxes"].tolist(), frame["box_classes"].tolist(), frame["box_names"].tolist(), strict=True)
    for (left, top, right, bottom), class_row, name in objects:
        result = ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id=class_names[class_row], score=1.0))
        detection = Detection2D(header=header, results=[result], id=name)
        box = detection.bbox
        box.center.position.x, box.center.position.y = (left + right) / 2, (top + bottom) / 2
        box.size_x, box.size_y = right - left + 1.0, bottom - top + 1.0
        message.detections.append(detection)
    return message
