"""Topics' names, which serve wherever their numbers do."""

from collections.abc import Sequence
from numbers import Integral

# A topic's number, or its name.
Topic = int | str


def topic_number(topic: Topic, names: Sequence[str]) -> int:
    """`names` has one for each topic. Text that is no topic's name may spell a number, as on a command line."""
    if isinstance(topic, str):
        if topic and topic in names:
            return names.index(topic)
        if not topic.strip().removeprefix("-").isdecimal():
            given = ", ".join(repr(name) for name in names if name)
            known = f"The names are {given}." if given else "No topic has a name yet."
            raise ValueError(f"There is no topic named {topic!r}. {known}")
        topic = int(topic)
    if isinstance(topic, bool) or not isinstance(topic, Integral):
        raise ValueError(f"topic must be a whole number or a name, not {topic!r}.")
    if not 0 <= topic < len(names):
        raise ValueError(f"There is no topic {topic}: topic must be below {len(names)}, and topics count from 0.")
    return int(topic)
