"""Shows a docstring's Args and Attributes as lists. Google's style has no entries such as "alpha, eta: ..."."""

import re
from textwrap import dedent

import griffe

_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)
_NAMES = re.compile(r"^(\*{0,2}\w+(?:, \w+)*): ")


class SectionsAsLists(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = _SECTION.sub(_as_list, obj.docstring.value)


def _as_list(section):
    title = "Arguments" if section[1] == "Args" else section[1]
    entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", dedent(section[2])))
    items = (_NAMES.sub(lambda names: re.sub(r"[*\w]+", r"`\g<0>`", names[0]), entry) for entry in entries)
    return f"**{title}**\n\n" + "".join(f"- {item}\n" for item in items)
