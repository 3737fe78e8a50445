"""The settings that every sensor has."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Bool, Double, String, StringArray, setting
from wpm_ros.core.topic_names import topic_fault


def _renames(rules: tuple[str, ...]) -> tuple[str, ...]:
    names = [rule.partition(":=")[0] for rule in rules]
    for rule in rules:
        name, _, topic = rule.partition(":=")
        if not (name and topic) or not set("~{").isdisjoint(topic):
            raise ValueError(f"should have a topic's own name and its new one, as in 'points:=cloud', not {rule!r}")
        if fault := topic_fault(topic):
            raise ValueError(fault)
        if names.count(name) > 1:
            raise ValueError(f"renames {name} twice")
    return rules


class DeliveryFaults(Config):
    """What goes wrong between a sensor and its reader. Editing these keeps the capture in progress."""

    enabled: Bool = setting(True, "Whether the sensor makes captures at all.", presentation=True)
    latency: Double = setting(
        0.0, "How long after its end a capture arrives, with its true stamp.", unit="s", presentation=True, ge=0, le=10
    )
    latency_jitter: Double = setting(
        0.0, "The most that is added to the latency, evenly at random.", unit="s", presentation=True, ge=0, le=10
    )
    drop_probability: Double = setting(0.0, "The chance that a capture is lost.", presentation=True, ge=0, le=1)
    stamp_offset: Double = setting(
        0.0, "What is added to every stamp, as by a wrong clock.", unit="s", presentation=True, ge=-1e6, le=1e6
    )
    frozen: Bool = setting(False, "Whether it repeats its last data, with new stamps.", presentation=True)

    @property
    def has_faults(self) -> bool:
        return any(getattr(self, name) != field.default for name, field in DeliveryFaults.model_fields.items())

    @property
    def outage(self) -> str:
        """Why the sensor gives no new data, or an empty text if it does."""
        if not self.enabled:
            return "it gives no data, since `enabled` is false"
        return "it repeats its data, since `frozen` is true" if self.frozen else ""


class SensorConfig(DeliveryFaults):
    """All that configures one sensor."""

    name: String = setting("", "Name of the ROS node and its TF frame. Empty takes the prim's.", read_only=True)
    frame_id: String = setting("", "Name of the TF frame. Empty takes the node's.", read_only=True)
    topics: Annotated[StringArray, AfterValidator(_renames)] = setting(
        (), "Other names for its topics, each as `points:=cloud`. They are not under the node.", read_only=True
    )
    axes: Literal["camera", "ros"] = setting(
        "camera",
        "Where the prim looks: `camera` is along -Z with +Y up, `ros` along +X with +Z up.",
        read_only=True,
    )

    @property
    def renamed_topics(self) -> dict[str, str]:
        """The new name of each topic in `topics`."""
        return {name: topic for name, _, topic in (rule.partition(":=") for rule in self.topics)}

    def require_kept(self, stated: Mapping[str, Any]) -> None:
        """Raises ConfigError if a file that this configuration names has replaced a value that the user `stated`."""
