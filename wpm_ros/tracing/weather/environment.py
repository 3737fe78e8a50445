"""The weather of a scene over time."""

from wpm_ros.scene.data import Problem, Scene
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.tracing.weather.reader import read_clouds, read_weather


class Environment:
    """The environment is the weather that was in force at each time, and the scene's clouds.

    A capture has the weather of its start throughout, however late it is traced. One thread may read it while another
    changes it.
    """

    def __init__(self, scene: Scene) -> None:
        self.problems: list[Problem] = []
        self.clouds = read_clouds(scene, self.problems)
        self._changes: tuple[tuple[int, WeatherConfig], ...] = ((0, read_weather(scene, self.problems)),)
        self.has_made_false_points = self.affects_lidars(self.latest)
        """Whether any weather so far could give a lidar false points, whose labels then need names."""

    @property
    def latest(self) -> WeatherConfig:
        """This is the weather after the last change."""
        return self._changes[-1][1]

    @property
    def latest_since_ns(self) -> int:
        """This is a time from which the latest weather has held."""
        return self._changes[-1][0]

    def at(self, time_ns: int) -> WeatherConfig:
        """Returns the weather at a time. It is the same object for as long as nothing changes."""
        changes = self._changes
        for since_ns, weather in reversed(changes):
            if since_ns <= time_ns:
                return weather
        return changes[0][1]

    def during(self, start_ns: int, end_ns: int) -> WeatherConfig:
        """Returns the weather of a capture. An instant one is made before any change at that very moment."""
        return self.at(min(start_ns, end_ns - 1))

    def affects_lidars(self, weather: WeatherConfig) -> bool:
        """Says whether a lidar in this weather has anything but clear air over dry ground."""
        return bool(not weather.is_clear or weather.ground_wetness or self.clouds)

    def change(self, time_ns: int, weather: WeatherConfig) -> None:
        """Puts `weather` in force from `time_ns` on."""
        self.has_made_false_points |= self.affects_lidars(weather)
        self._changes = (*(change for change in self._changes if change[0] < time_ns), (time_ns, weather))

    def forget_before(self, time_ns: int) -> None:
        """Drops the weather that had ended by `time_ns`."""
        later = (change for change in self._changes if change[0] > time_ns)
        self._changes = ((time_ns, self.at(time_ns)), *later)

    def reset(self, time_ns: int) -> None:
        """Keeps only the latest weather, which then holds at all times."""
        self._changes = ((time_ns, self.latest),)
