"""Moving a nested model's parts into the model that holds it."""

from dataclasses import replace

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import WORLD, Joint, Model


def merge_into(outer: Model, inner: Model, pose: Pose, prefix: str = "") -> None:
    """Adds copies of the parts of `inner`, which lies at `pose` in `outer`, with `prefix` before their names."""
    outer.links += [replace(link, name=prefix + link.name, pose=pose @ link.pose) for link in inner.links]
    outer.joints += [_prefixed(joint, prefix) for joint in inner.joints]
    outer.models += [replace(each, name=prefix + each.name, pose=pose @ each.pose) for each in inner.models]
    outer.plugins += inner.plugins


def flattened(model: Model) -> Model:
    """Returns a model with no nested models. Their links and joints are named `model::link`."""
    flat = replace(model, links=[*model.links], joints=[*model.joints], models=[], plugins=[*model.plugins])
    for nested in model.models:
        merge_into(flat, flattened(nested.model), nested.pose, f"{nested.name}::")
    return flat


def _prefixed(joint: Joint, prefix: str) -> Joint:
    parent = WORLD if joint.parent == WORLD else prefix + joint.parent
    mimic = joint.mimic and replace(joint.mimic, joint=prefix + joint.mimic.joint)
    return replace(joint, name=prefix + joint.name, parent=parent, child=prefix + joint.child, mimic=mimic)
