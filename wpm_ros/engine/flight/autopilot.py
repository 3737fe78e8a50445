"""One vehicle's autopilot: its link, the sensors that it reads, and its process if we started it."""

from wpm_ros.bodies.flight.links.ardupilot import ArduPilotLink
from wpm_ros.bodies.flight.links.link import Link
from wpm_ros.bodies.flight.links.px4 import Px4Link
from wpm_ros.bodies.flight.links.px4_process import Px4Process
from wpm_ros.bodies.flight.vehicle import Vehicle
from wpm_ros.engine.flight.instruments import Instruments
from wpm_ros.sensors.vehicle.flight_config import AutopilotSettings


class Autopilot:
    """An autopilot takes over a vehicle. `instance` counts the autopilots before it, and decides its port."""

    def __init__(self, vehicle: Vehicle, instruments: Instruments, settings: AutopilotSettings, instance: int) -> None:
        """Starts listening, and starts PX4 if that is asked for. Raises SceneError if either fails."""
        self.vehicle = vehicle
        self._instruments = instruments
        root, airframe = vehicle.definition.root, vehicle.definition.px4_airframe
        kind: type[Link] = ArduPilotLink if settings.autopilot == "ardupilot" else Px4Link
        port = (settings.autopilot_port or kind.first_port) + instance * kind.port_step
        self.link = link = kind(root, settings.autopilot_address, port)
        self._process: Px4Process | None = None
        self._offered_ns = vehicle.state().time_ns
        self._has_run = False
        try:
            if airframe and kind is Px4Link and settings.px4_folder:
                # PX4 has no setting for its port, which follows from its instance number.
                number = port - kind.first_port
                self._process = Px4Process(root, settings.px4_folder, airframe, number, settings.autopilot_address)
                link.note(f"started PX4 on the airframe {airframe}; its log is {self._process.log_file}")
            elif airframe and kind is Px4Link:
                link.note("px4_folder is not set, so start PX4 yourself")
        except BaseException:
            link.close()
            raise
        vehicle.autopilot_controls = lambda: link.controls

    def offer(self) -> None:
        """Sends the readings of the latest tick, unless they have been sent."""
        self.link.channels = [rotor.channel for rotor in self.vehicle.config.rotor.values()]
        if self.vehicle.body.state.time_ns != self._offered_ns:
            state = self.vehicle.state()
            self._offered_ns, self._has_run = state.time_ns, True
            self.link.offer(self._instruments.read(state))

    def has_ended(self) -> bool:
        """Says whether a process that we started is gone, so that waiting for it is of no use."""
        return bool(self._process and self._process.fault())

    def waiting_for(self) -> str:
        fault = self._process.fault() if self._process else ""
        return f"{self.vehicle.definition.root}: {fault or self.link.waiting_for()}"

    def restart(self) -> None:
        """Follows a reset of the vehicle. A PX4 that we started is started afresh."""
        state = self.vehicle.state()
        self._offered_ns = state.time_ns
        self._instruments.restart(state)
        if self._process and isinstance(self.link, Px4Link) and (self._has_run or self.has_ended()):
            self.link.hang_up()
            self._process.stop()
            self._process.start()
        self._has_run = False
        self.link.restart(state.time_ns)

    def close(self) -> None:
        self.link.close()
        if self._process:
            self._process.stop()
