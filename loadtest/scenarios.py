"""What each load scenario sends, as phases sized from the server's measured capacity."""

from dataclasses import dataclass
from math import ceil

OVERLOAD = 5
PACED_SECONDS = 1
"""A paced user sends this often, if its last post has been answered."""


@dataclass(frozen=True)
class Phase:
    users: int
    seconds: float
    paced: bool = False
    """Otherwise each user sends again as soon as it has its answer."""
    overloads: bool = False

    @property
    def name(self) -> str:
        return f"{self.users} {'paced ' * self.paced}users"


def phases(scenario: str, users: list[int] | None, seconds: float | None, capacity: float, held: int) -> list[Phase]:
    """`capacity` is in posts a second, and `held` is the most posts that the server admits."""
    match scenario:
        case "steady":
            return [Phase(count, seconds or 30) for count in users or [8]]
        case "ramp":
            return [Phase(count, seconds or 10, overloads=count > held) for count in users or [1, 2, 4, 8, 16, 32, 64]]
        case "spike":
            calm = Phase(ceil(capacity * PACED_SECONDS / 2), (seconds or 30) / 2, paced=True)
            # The users whose posts are admitted wait seconds for them, so they are added on top.
            spike = Phase(ceil(capacity * PACED_SECONDS * OVERLOAD) + held, seconds or 30, paced=True, overloads=True)
            recovery = Phase(calm.users, calm.seconds, paced=True, overloads=True)
            return [calm, spike, recovery, calm]
        case "soak":
            return [Phase((users or [8])[0], (seconds or 5500 / capacity) / 4)] * 4
    raise ValueError(scenario)


SCENARIOS = ("steady", "ramp", "spike", "soak")
