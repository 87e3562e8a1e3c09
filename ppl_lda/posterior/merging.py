"""Groups of topics that are read as one. The fit itself stays as it was, so that its model can still be applied."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ppl_lda.posterior.naming import Topic, topic_number

# For each topic after a merge, the topics that it is made of.
Groups = list[list[int]]


class Merge(NamedTuple):
    """The groups, and what the fit had before they were merged."""

    groups: Groups
    topic_word: np.ndarray
    doc_topic: np.ndarray
    run: dict[str, Any]


def members(merging: Merge | None, n_topics: int) -> Groups:
    """For each topic, the fitted topics that it is made of."""
    return merging.groups if merging else [[topic] for topic in range(n_topics)]


def partition(groups: Iterable[Iterable[Topic]], names: Sequence[str]) -> Groups:
    """Every topic in just one group: those that are asked for, each at its first member's place, and the rest alone."""
    by_first = {}
    seen = set()
    for group in _listed(groups):
        own = [topic_number(topic, names) for topic in _listed(group)]
        if isinstance(group, set | frozenset):  # which has no first member
            own.sort()
        if not own:
            raise ValueError("A group to merge is empty. List its topics, as in [[1, 4]].")
        for topic in own:
            if topic in seen:
                raise ValueError(f"The merge names topic {topic} twice. A topic can be in one group only, and once.")
            seen.add(topic)
        by_first[own[0]] = own
    return [by_first.get(topic, [topic]) for topic in range(len(names)) if topic in by_first or topic not in seen]


def joined_names(groups: Groups, names: Sequence[str]) -> list[str]:
    return [" + ".join(names[topic] for topic in group if names[topic]) for group in groups]


def summed(table: np.ndarray, groups: Groups) -> np.ndarray:
    """Along the last axis, which has an entry for each of the groups' members."""
    sums = np.empty((*table.shape[:-1], len(groups)), table.dtype)
    for at, group in enumerate(groups):
        sums[..., at] = table[..., group].sum(-1)
    return sums


def member_weights(sizes: np.ndarray, groups: Groups) -> np.ndarray:
    """Groups x topics: each member's share of its group's tokens. Members of a group with no tokens weigh alike."""
    weights = np.zeros((len(groups), len(sizes)))
    for at, group in enumerate(groups):
        weights[at, group] = sizes[group] if sizes[group].any() else 1
    return weights / weights.sum(1, keepdims=True)


def refusal(what: str, remedy: str) -> ValueError:
    return ValueError(
        f"{what} cannot be given for merged topics. For the topics as fitted, use result.unmerged.{remedy}."
    )


def _listed(items: Any) -> list[Any]:
    if isinstance(items, str | dict) or not isinstance(items, Iterable):
        raise TypeError(
            f"A merge takes a list of groups, each a list of topics, such as [[1, 4]]. It got {items!r:.60}."
        )
    return list(items)
