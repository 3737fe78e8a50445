"""The changes that an include's `<experimental:params>` makes to the model that it includes."""

from dataclasses import replace

from wpm_ros.importing.element import Element
from wpm_ros.importing.sdf.reading import Reading

_ACTIONS = ("add", "modify", "remove", "replace")


def with_changes(definition: Element, changes: list[Element], reading: Reading) -> Element:
    """Returns a copy of a `<model>` with the changes made. One whose target is not there is reported."""
    model = _copy(definition)
    for change in changes:
        action = change.text("@action", "modify")
        names = [name for name in change.text("@element_id").split("::") if name]
        # An addition names the element that it goes into, and any other change names the element itself.
        name = names.pop() if names and action != "add" else ""
        parent: Element | None = model
        for step in names:
            parent = parent and next((child for child in parent.children if child.text("@name") == step), None)
        if parent is None or not _apply(change, parent, name):
            reading.report("error", change, f"the included model has no {change.text('@element_id')} to {action}")
    return model


def _apply(change: Element, parent: Element, name: str) -> bool:
    """Makes a change to the child of `parent` that has the change's tag and `name`. Returns whether there was one."""
    action = change.text("@action", "modify")
    if action not in _ACTIONS:
        raise change.bad_value("@action", f"one of {', '.join(_ACTIONS)}")
    if action == "add":
        parent.children.append(_copy(change))
        return True
    target = next((child for child in parent.find_all(change.tag) if name in ("", child.text("@name"))), None)
    if target is None:
        return False
    if action == "replace":
        named = {"name": target.text("@name")} if target.text("@name") else {}
        parent.children[parent.children.index(target)] = replace(_copy(change), attributes=named | change.attributes)
    elif action == "remove" and not change.children:
        parent.children.remove(target)
    else:
        target.attributes |= change.attributes
        target.content = change.content or target.content
        for child in change.children:
            inherited = replace(child, attributes={"action": action} | child.attributes)
            if not _apply(inherited, target, child.text("@name")) and inherited.text("@action") != "remove":
                target.children.append(_copy(child))  # The model had left this value at its default.
    return True


def _copy(element: Element) -> Element:
    return replace(element, attributes=dict(element.attributes), children=list(map(_copy, element.children)))
