"""The list of a run's collisions."""

from wpm_ros.bodies.physics.contact import Contact
from wpm_ros.core.timing import NS_PER_S

_APART_NS = NS_PER_S // 2
"""Two things have to be apart for this long before their next touch is another collision."""


class Collisions:
    """This lists each collision once, however long the two things then stay in touch."""

    def __init__(self) -> None:
        self.contacts: list[Contact] = []
        self.first_ns: dict[str, int] = {}
        """When each prim first collided."""
        self._touched_ns: dict[frozenset[str], int] = {}

    def is_new(self, body: str, other: str, time_ns: int) -> bool:
        """Notes that two prims touch, and says whether that begins a collision."""
        pair = frozenset((body, other))
        is_new = pair not in self._touched_ns or time_ns - self._touched_ns[pair] > _APART_NS
        if is_new:
            self._touched_ns = {key: ns for key, ns in self._touched_ns.items() if time_ns - ns <= _APART_NS}
        self._touched_ns[pair] = time_ns
        return is_new

    def add(self, contact: Contact) -> None:
        self.contacts.append(contact)
        self.first_ns.setdefault(contact.body, contact.time_ns)
        self.first_ns.setdefault(contact.other, contact.time_ns)
