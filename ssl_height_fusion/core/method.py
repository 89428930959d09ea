"""The seam between the checks on readings and the two ways of fusing them."""

from typing import Protocol

from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.records import Estimate, Explanation, Learning, Mapping, Verdict

UNSEEN_SPEED_MPS = 2.0  # how fast a vehicle may be climbing or sinking while nothing is measured


class Method(Protocol):
    """Fuses checked readings. Built from Parameters, the range sensors' SensorRecords and the
    barometer's, into which it writes innovations. Times may repeat, or step back by a second."""

    learning_enabled: bool = True
    trained: bool = False  # a model fitted to this vehicle is in use
    terrain_steps: int = 0
    sensors_disagree: bool = False
    on_ground: bool = False
    explanation: Explanation = Explanation.NONE

    def add_height(
        self, time_s: float, height_m: float, range_m: float, sensor: int, reach_m: float
    ) -> Verdict:
        """Take a range, both corrected for tilt and mounting and as the sensor sent it.

        `reach_m` is the declared upper limit as a height, or inf.
        """

    def add_no_height(
        self, time_s: float, below_m: float | None, above_m: float | None, sensor: int
    ) -> Verdict:
        """Take the news that the height is below one limit, above the other, or either."""

    def add_pressure_altitude(self, time_s: float, altitude_m: float) -> Verdict:
        """Take a pressure, as standard-atmosphere altitude."""

    def add_acceleration(self, time_s: float, accel_z_mps2: float) -> None:
        """Take a vertical acceleration: world frame, up, gravity removed."""

    def add_landed(self, time_s: float, landed: bool) -> None:
        """Take the word of the autopilot's land detector."""

    def add_outside_altitude(self, time_s: float, altitude_m: float) -> None:
        """Take an altitude from GNSS or odometry, with an origin of its own."""

    def explanations(self) -> dict[Explanation, float]:
        """The weight of each explanation. They sum to 1."""
        return {Explanation.NONE: 1.0}

    def estimate(self, time_s: float) -> Estimate | None:
        """The estimate at the latest time seen, once there is one."""

    def learning(self) -> Learning:
        """A summary for people."""

    def mapping(self) -> Mapping:
        """The pairs and the learned curve."""

    def learned(self) -> dict[str, Value]:
        """Parameter values that would start another flight from what is known of this vehicle."""
