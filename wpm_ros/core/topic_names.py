"""ROS's rules for topic names, for checking them where there is no ROS."""

import re

_MAX_LENGTH = 247
_FULL_NAME = re.compile(r"(/[A-Za-z_][A-Za-z0-9_]*)+")


def full_topic_name(name: str, node: str = "wpm") -> str:
    """The name with `~` and the substitutions expanded, as for a node in the root namespace."""
    if name.startswith("~"):
        name = f"/{node}{name[1:]}"
    for key, value in {"{node}": node, "{ns}": "/", "{namespace}": "/"}.items():
        name = name.replace(key, value)
    return name if name.startswith("/") else f"/{name}"


def in_namespace(namespace: str, name: str) -> str:
    """Puts a namespace before the name of a topic or a frame, unless that name is empty, absolute or private."""
    return f"{namespace}/{name}" if namespace and name and name[0] not in "/~" else name


def topic_fault(name: str) -> str:
    """Why ROS would refuse a topic's name, or an empty text if it would not."""
    full_name = full_topic_name(name)
    if not _FULL_NAME.fullmatch(full_name):
        return (
            f"{name!r} is not a topic name: between single slashes it needs letters, digits and _, with no digit first"
        )
    if len(full_name) > _MAX_LENGTH:
        return f"{name[:40]!r}... is too long for a topic name, which has at most {_MAX_LENGTH} characters"
    return ""
