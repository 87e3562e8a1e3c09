"""Numbers in messages and titles."""


def counted(n: int, singular: str, plural: str | None = None) -> str:
    """Such as "1 topic", or "2,000 topics"."""
    return f"{n:,} {singular if n == 1 else plural or singular + 's'}"


def tally(**counts: int) -> str:
    """`tally(topic=1, word=20)` is "1 topic, 20 words"."""
    return ", ".join(counted(n, noun) for noun, n in counts.items())
