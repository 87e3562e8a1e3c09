"""Topics' names, which serve wherever their numbers do."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import pandas as pd

# A topic's number, or its name.
Topic = int | str


def labels(names: Sequence[str]) -> list[str]:
    """Each topic's number, with any name after it."""
    return [f"{topic} {name}".strip() for topic, name in enumerate(names)]


def topic_number(topic: Topic, names: Sequence[str]) -> int:
    """`names` has one for each topic. Text that is no topic's name may be a label, or spell a number."""
    if isinstance(topic, str):
        for spellings in (names, labels(names)):
            if topic and topic in spellings:
                return spellings.index(topic)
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


def renamed(names: Sequence[str], changes: Mapping[Topic, str] | Sequence[str]) -> list[str]:
    """The names after the changes, which refer to the topics as they were before."""
    if isinstance(changes, list | tuple):
        if len(changes) != len(names):
            raise ValueError(f"The list has {len(changes)} names for {len(names)} topics. To name some, pass a dict.")
        changes = dict(enumerate(changes))
    if not isinstance(changes, Mapping | pd.Series):
        raise TypeError(
            f"names must be a dict, such as {{0: 'Fires'}}, or a list with every name, not {changes!r:.60}."
        )
    given: dict[int, str] = {}
    for topic, name in changes.items():
        number = topic_number(topic, names)
        if not isinstance(name, str):
            raise TypeError(f"The name of topic {number} must be a string, not {name!r:.60}.")
        if number in given:
            raise ValueError(f"Topic {number} is given two names, {given[number]!r} and {name!r}.")
        given[number] = " ".join(name.split())
    result = [given.get(number, name) for number, name in enumerate(names)]
    for name in filter(None, given.values()):
        if result.count(name) > 1:
            sharing = [number for number, own in enumerate(result) if own == name]
            raise ValueError(f"The topics {sharing} would share the name {name!r}. Name them apart, or merge them.")
    return result
