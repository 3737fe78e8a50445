"""Writes the layout of rviz2's window, in the format of Qt's `QMainWindow::saveState`.

rviz2 has no other way to say where a panel goes. Qt writes the state with a `QDataStream`, so numbers are big-endian.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum

_UNLIMITED_PX = 2**24 - 1
_SIDE_WIDTH_PX = 330
_TIME_HEIGHT_PX = 60
_PANEL_HEIGHT_PX = 240


class _Tag(IntEnum):
    """The values that Qt puts in front of each part of the state."""

    VERSION = 0xFF
    DOCKS = 0xFD
    SEQUENCE = 0xFC
    TOOLBARS = 0xFC
    PANEL = 0xFB


class _Edge(IntEnum):
    """The edges of the window, as Qt numbers them internally."""

    LEFT = 0
    RIGHT = 1
    TOP = 2
    BOTTOM = 3


def window_state(image_names: Sequence[str], width_px: int, height_px: int) -> str:
    """Returns the hexadecimal state that puts Displays on the left and Time at the bottom.

    Each Image display gets a closed panel on the right. rviz2 switches on any whose panel is open, whatever its
    `Enabled` says.
    """
    middle_height_px = height_px - _TIME_HEIGHT_PX
    docks = [
        _dock(_Edge.LEFT, _SIDE_WIDTH_PX, middle_height_px, {"Displays": True}),
        _dock(_Edge.RIGHT, _SIDE_WIDTH_PX, middle_height_px, dict.fromkeys(image_names, False)),
        _dock(_Edge.BOTTOM, width_px, _TIME_HEIGHT_PX, {"Time": True}),
    ]
    version = _integers(_Tag.VERSION, 0)
    view_size = _integers(width_px - _SIDE_WIDTH_PX, middle_height_px)
    # The top edge (4) and the bottom edge (8) each reach into both of their corners.
    corners = _integers(4, 4, 8, 8)
    parts = [version, bytes([_Tag.DOCKS]), _integers(len(docks)), *docks, view_size, corners, _toolbar("Tools")]
    return b"".join(parts).hex()


def _dock(edge: _Edge, width_px: int, height_px: int, open_by_name: Mapping[str, bool]) -> bytes:
    """Returns the panels along one edge."""
    orientation = 2 if edge in (_Edge.LEFT, _Edge.RIGHT) else 1
    data = _integers(edge, width_px, height_px) + bytes([_Tag.SEQUENCE, orientation]) + _integers(len(open_by_name))
    for name, is_open in open_by_name.items():
        data += bytes([_Tag.PANEL]) + _string(name) + bytes([is_open])
        # The panel's position along the edge, and its present, least and greatest length.
        data += _integers(0, _PANEL_HEIGHT_PX, 0, _UNLIMITED_PX)
    return data


def _toolbar(name: str) -> bytes:
    """Returns one line of toolbars at the top, which holds only the named one."""
    lines = toolbars_in_line = 1
    data = bytes([_Tag.TOOLBARS]) + _integers(lines, _Edge.TOP, toolbars_in_line) + _string(name) + bytes([True])
    # It starts the line, has its natural length, and has no floating rectangle.
    return data + _integers(0, -1, 0, 0)


def _integers(*values: int) -> bytes:
    return b"".join(value.to_bytes(4, "big", signed=True) for value in values)


def _string(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    return _integers(len(encoded)) + encoded
