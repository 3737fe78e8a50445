"""The real lidars whose calibration files and packets are known."""

from typing import TYPE_CHECKING, Literal, NamedTuple


class Product(NamedTuple):
    """A product is a model of lidar, as its packets and its calibration files tell it from the others."""

    vendor: Literal["Velodyne", "Hesai", "Ouster"]
    preset: str
    port: int
    """The UDP port to which it sends from the factory."""
    beams: int = 0
    """Zero where units differ, as for the time below."""
    sequence_ns: int = 0
    """The time from one firing of all the beams to the next."""
    range_step_mm: int = 1


PRODUCTS = {
    "VLP-16": Product("Velodyne", "velodyne_vlp16", 2368, 16, 55_296, 2),
    "HDL-32E": Product("Velodyne", "velodyne_hdl32e", 2368, 32, 46_080, 2),
    "VLP-32C": Product("Velodyne", "velodyne_vlp32c", 2368, 32, 55_296, 4),
    "XT32": Product("Hesai", "hesai_xt32", 2368, 32, 50_000, 4),
    "OS-0": Product("Ouster", "ouster_os0_128", 7502),
    "OS-1": Product("Ouster", "ouster_os1_128", 7502),
    "OS-2": Product("Ouster", "ouster_os2_128", 7502),
}
OUSTER_BEAMS = (16, 32, 64, 128)
OUSTER_MODES = ("512x10", "512x20", "1024x10", "1024x20", "2048x10", "4096x5")
"""Each is the number of columns in a turn, and of turns in a second."""

if TYPE_CHECKING:
    ProductName = str
else:
    ProductName = Literal["none", *PRODUCTS]
