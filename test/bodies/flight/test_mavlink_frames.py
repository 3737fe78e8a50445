import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v10 import common as version_1
from pymavlink.dialects.v20 import common

from wpm_ros.bodies.flight.links.link import Fix, Readings
from wpm_ros.bodies.flight.links.mavlink import ControlsReader
from wpm_ros.bodies.flight.links.px4_messages import Px4Messages

CONTROLS = tuple(index / 16 for index in range(16))
TRUTH = (0, 0, 0), (0, 0, 0), (0.5, 0.5, -0.5, 0.5), (0.25, -0.5, 0.75)


def packed(dialect=common, controls=CONTROLS, mode=128, *, signed=False):
    link = dialect.MAVLink(None, 1, 1)
    if signed:
        link.signing.secret_key, link.signing.sign_outgoing = bytes(32), True
    return link.hil_actuator_controls_encode(5, controls, mode, 0).pack(link)


def decoded(frames):
    return common.MAVLink(None).parse_buffer(frames)


def test_pymavlink_reads_every_field_that_we_send():
    fix = Fix(3, 47.12345678, -122.98765432, 12.3456, (1.239, -2.349, 0.509))
    readings = Readings(0, ((1, -2, -9.80665), (0.125, 0.25, 0.5)), (0.25, 0.0625, 0.5), (898.75, 12), fix, *TRUTH)
    gps, state, sensor = decoded(Px4Messages().encode(4000, readings))

    assert [(item.get_srcSystem(), item.get_srcComponent(), item.get_seq()) for item in (gps, state, sensor)] == [
        (1, 200, sequence) for sequence in range(3)
    ]
    assert list(sensor.to_dict().values())[1:] == pytest.approx(
        [4000, 1, -2, -9.80665, 0.125, 0.25, 0.5, 0.25, 0.0625, 0.5, 898.75, 0, 1000, 12, 0x1FFF, 0],
        rel=1e-4,
    )
    place = [471234567, -1229876543, 12345]
    assert list(gps.to_dict().values()) == ["HIL_GPS", 4000, 3, *place, 100, 100, 265, 123, -234, 50, 65535, 10, 0, 0]
    turn = [[0.5, 0.5, -0.5, 0.5], 0.25, -0.5, 0.75]
    assert list(state.to_dict().values())[1:] == [4000, *turn, *place, 123, -234, 50, 0, 0, 101, -203, -1000]


def test_a_sensor_with_no_new_sample_is_held_and_one_that_is_absent_sends_its_default():
    messages = Px4Messages()
    messages.encode(4000, Readings(0, None, (0.25, 0.5, 0.75), None, None, *TRUTH))
    (sensor,) = decoded(messages.encode(8000, Readings(0, ((1, 2, 3), (4, 5, 6)), None, None, None, *TRUTH)))
    assert (sensor.fields_updated, sensor.zmag, sensor.abs_pressure, sensor.temperature) == (0x3F, 0.75, 1013.25, 25)


def test_an_impact_saturates_a_field_instead_of_raising():
    readings = Readings(0, ((900, -900, 1e60), (0, 0, 0)), None, None, Fix(3, 0, 0, 0, (800, 0, 0)), *TRUTH)
    gps, state, _ = decoded(Px4Messages().encode(4000, readings))
    assert (state.xacc, state.yacc, gps.vn, gps.vel) == (32767, -32767, 32767, 65534)


@pytest.mark.parametrize("frame", [packed(), packed(version_1), packed(signed=True)], ids=["2", "1", "signed"])
def test_controls_are_read_however_the_stream_is_cut(frame):
    link = common.MAVLink(None, 1, 1)
    stream = link.heartbeat_encode(2, 12, 0, 0, 0).pack(link) + frame + frame
    for cut in range(len(stream)):
        reader = ControlsReader()
        assert reader.feed(stream[:cut]) + reader.feed(stream[cut:]) == [CONTROLS, CONTROLS]
        assert (reader.garbage_bytes, reader.pending) == (0, b"")


def test_trailing_zeros_that_were_dropped_are_zeros():
    frame = packed(controls=(0.5,) + (0.0,) * 15, mode=0)
    assert len(frame) < len(packed())
    assert ControlsReader().feed(frame) == [(0.5,) + (0.0,) * 15]


def test_a_damaged_message_is_garbage():
    frame = bytearray(packed())
    frame[40] ^= 1
    reader = ControlsReader()
    assert reader.feed(bytes(frame)) == []
    assert reader.garbage_bytes > 0


def test_garbage_that_comes_together_with_a_message_is_counted():
    reader = ControlsReader()
    assert reader.feed(b"hello" + packed()[:30] + packed()) == [CONTROLS]
    assert reader.garbage_bytes == 35


@given(st.binary(max_size=400), st.integers(0, 80))
def test_neither_garbage_nor_half_a_message_hides_the_next(garbage, half):
    reader = ControlsReader()
    assert reader.feed(garbage + packed()[:half]) == []
    assert len(reader.pending) < 280
    assert reader.feed(packed()) == [CONTROLS]
