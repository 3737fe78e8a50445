"""A capture's returns, which every detector fills and every encoder reads."""

import warp as wp

from wpm_ros.sensors.lidar.signal.propagation import Arrival


@wp.struct
class Return:
    """A return is one echo that the detector reports."""

    range: float
    """In a firing's first slot when it has no return: -inf if something was too near, else +inf."""
    response: float
    """The signal as a share of full scale, not yet clipped."""
    reflectivity: float
    material: int


@wp.struct
class Label:
    """A label says which instance a return came from, and that surface's normal in world axes."""

    instance: int
    normal: wp.vec3


@wp.struct
class Returns:
    """Returns hold the echoes of a capture for every receiver. A receiver is a row in a tile: tile * rows + row."""

    counts: wp.array[int]
    items: wp.array2d[Return]
    """[echo, receiver]."""
    labels: wp.array2d[Label]
    """[echo, receiver], or empty if no consumer wants labels."""
    ambient: wp.array[float]
    """Each receiver's counts of daylight, or empty if the detector sees none."""


@wp.func
def store_return(returns: Returns, echo: int, receiver: int, found: Return, source: Arrival) -> None:
    """Stores a return, with the label of the arrival that gave it if any consumer wants labels."""
    returns.items[echo, receiver] = found
    if returns.labels.shape[0] > 0:
        returns.labels[echo, receiver] = Label(source.instance, source.normal)


def allocate_returns(device: wp.Device, receivers: int, echoes: int, *, has_labels: bool) -> Returns:
    """Allocates room for every return of a scan."""
    returns = Returns()
    returns.counts = wp.zeros(receivers, int, device=device)
    returns.items = wp.empty((echoes, receivers), Return, device=device)
    if has_labels:
        returns.labels = wp.empty((echoes, receivers), Label, device=device)
    return returns
