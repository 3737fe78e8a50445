"""The standard services that play, pause, stop, step and reset the clock."""

from typing import Any

from simulation_interfaces.msg import Result, SimulationState
from simulation_interfaces.srv import ResetSimulation, SetSimulationState

from wpm_ros.ros.driver.clocks import FollowedClock, PublishedClock
from wpm_ros.ros.driver.standard.results import RefusalError, unsupported
from wpm_ros.ros.driver.timeline import Timeline
from wpm_ros.ros.frames.frame_tree import TF_PERIOD_NS

STEP_NS = TF_PERIOD_NS

_SCOPES = ResetSimulation.Request
_EVERY_SCOPE = _SCOPES.SCOPE_TIME | _SCOPES.SCOPE_STATE | _SCOPES.SCOPE_SPAWNED


class TimeControl:
    """These handlers control the driver's own clock. Under another node's clock, the state is always playing."""

    def __init__(self, clock: PublishedClock | FollowedClock, timeline: Timeline) -> None:
        self.own_clock = clock if isinstance(clock, PublishedClock) else None
        self._timeline = timeline
        self._stopped_at: int | None = None
        """The clock's count of commands when it was last stopped."""

    def get_state(self, _: Any, response: Any) -> None:
        response.state.state = self._state()

    def set_state(self, request: Any, _: Any) -> None:
        clock, wanted = self._clock(), request.state.state
        if wanted == self._state():
            raise RefusalError(SetSimulationState.Response.ALREADY_IN_TARGET_STATE, "it is already in that state")
        if wanted == SimulationState.STATE_PLAYING:
            clock.resume()
        elif wanted == SimulationState.STATE_STOPPED:
            clock.pause()
            clock.reset()
            self._stopped_at = clock.commands
        elif wanted == SimulationState.STATE_QUITTING:
            raise unsupported("the driver does not quit on request; send it SIGINT")
        elif wanted == SimulationState.STATE_PAUSED and self._state() == SimulationState.STATE_PLAYING:
            clock.pause()
        else:
            message = f"there is no way from state {self._state()} to state {wanted}"
            raise RefusalError(SetSimulationState.Response.INCORRECT_TRANSITION, message)

    def step(self, request: Any, _: Any) -> None:
        clock = self._clock()
        if self._state() != SimulationState.STATE_PAUSED:
            raise RefusalError(Result.RESULT_OPERATION_FAILED, "the simulation has to be paused before it is stepped")
        if reason := clock.step(request.steps * STEP_NS):
            raise RefusalError(Result.RESULT_OPERATION_FAILED, reason)

    def reset(self, request: Any, _: Any) -> None:
        if request.scope != _SCOPES.SCOPE_DEFAULT and request.scope & _EVERY_SCOPE != _EVERY_SCOPE:
            raise unsupported("time, state and spawned objects are only reset together")
        was_stopped = self._state() == SimulationState.STATE_STOPPED
        self._clock().reset()
        self._stopped_at = self._clock().commands if was_stopped else None

    def _clock(self) -> PublishedClock:
        if self.own_clock is None:
            raise unsupported("the driver follows another node's clock, so only that node can control time")
        return self.own_clock

    def _state(self) -> int:
        clock = self.own_clock
        if clock is None or not clock.is_paused:
            return int(SimulationState.STATE_PLAYING)
        is_stopped = self._stopped_at == clock.commands and not self._timeline.now_ns
        return int(SimulationState.STATE_STOPPED if is_stopped else SimulationState.STATE_PAUSED)
