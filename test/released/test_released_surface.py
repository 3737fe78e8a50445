"""Whatever a program could use in the last release is still there, and means the same. Additions are free."""

import json

import pytest
from released_surface import PARTS_WITH_ROS, PARTS_WITHOUT_ROS, RECORD, breaks, describe, describe_signature

RELEASED = json.loads(RECORD.read_bytes())


@pytest.mark.parametrize("part", PARTS_WITHOUT_ROS + PARTS_WITH_ROS, ids=lambda part: part.__name__)
def test_the_released_surface_is_still_there(part):
    if part in PARTS_WITH_ROS:
        pytest.importorskip("rclpy", reason="needs ROS 2")
    released = RELEASED[part.__name__]
    assert released
    found = breaks(released, describe(part))
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("changed", "is_a_break"),
    [
        pytest.param(lambda path, rate=1, *, seed=0, extra=None: None, False, id="new optional keyword"),
        pytest.param(lambda path, rate=1, extra=None, *, seed=0: None, False, id="new optional last argument"),
        pytest.param(lambda path="", rate=1, seed=0: None, False, id="fewer demands"),
        pytest.param(lambda path, rate=1: None, True, id="removed"),
        pytest.param(lambda prim, rate=1, *, seed=0: None, True, id="renamed"),
        pytest.param(lambda path, extra=None, rate=1, *, seed=0: None, True, id="reordered"),
        pytest.param(lambda path, rate=2, *, seed=0: None, True, id="other default"),
        pytest.param(lambda path, *, rate=1, seed=0: None, True, id="now keyword only"),
        pytest.param(lambda path, /, rate=1, *, seed=0: None, True, id="now positional only"),
        pytest.param(lambda path, rate=1, *, extra, seed=0: None, True, id="new required keyword"),
    ],
)
def test_only_a_signature_that_breaks_a_caller_counts_as_a_break(changed, is_a_break):
    released = describe_signature("f", lambda path, rate=1, *, seed=0: None)
    assert bool(breaks(released, describe_signature("f", changed))) == is_a_break
