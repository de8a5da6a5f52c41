"""What a query says must be absent. To the text tower, 没有人的街道 is about people."""

import re

import rjieba

from zhcap.retrieval.concepts import is_visible, named_in
from zhcap.text.forms import HAN

_NEGATION = re.compile(
    r"(?P<nobody>空无一人|无人(?![机区车驾售]))"
    r"|(?:但是?|却|而且?|并且?)?"
    r"(?P<word>没有?|不(?:是|要有?|包?含有?|包括)|不(?=[带戴穿])|除了|排除|无)"
    r"(?:任何|一个|[带戴穿]着?)?"
    r"|\b(?:but |with |and )?(?P<english>without|no|not|except) (?!\d)"
    r"|(?<!\S)-(?=[^\W\d])",
    re.I,
)
_END = re.compile(r"[以之]外|的|[,.;!?。 ]|(?=也|又|只有|而是)|$")
_ENGLISH_END = re.compile(r"[,.;!?]| (?=(?:in|on|at|but|with) )|$")
_AND = re.compile(r"[和与或、]者?| (?:and|or|nor) ")
_USUAL_NAMES = {"车": "车辆"} | dict.fromkeys("人影 人物 别人 游人 行人".split(), "人")


def split_absent(text: str) -> tuple[str, list[str]]:
    """The query without its negations, and the things that they name."""
    absent: list[str] = []
    start = 0
    while found := _NEGATION.search(text, start):
        things, end = (["人"], found.end()) if found["nobody"] else _negated(text, found)
        if not things:
            start = found.end()
            continue
        absent += things
        before, after = text[: found.start()], text[end:].removeprefix("的")
        text, start = f"{before.rstrip(' ,也又')} {after.lstrip(' ,')}".strip(), 0
    return text, list(dict.fromkeys(absent))


def _negated(text: str, found: re.Match[str]) -> tuple[list[str], int]:
    """The things after a negation, and where their words end."""
    if found["word"] and not _starts_a_word(text, found.start("word")):  # 沉没的船
        return [], 0
    rest = text[found.end() :]
    stop = (_ENGLISH_END if found["english"] else _END).search(rest)
    assert stop
    things, length = _AND.split(rest[: stop.start()]), stop.end()
    last = things[-1]
    first, concept = next(iter(named_in(last)), ("", None))
    # 没有人在街上 negates 人 alone, but 不是黑猫 and 没有人行道 all that follows.
    if concept is not None and HAN.search(last) and last[len(first) :].startswith(("在", "只")):
        things[-1], length = first, stop.start() - len(last) + len(first)
    things = [_USUAL_NAMES.get(thing, thing) for thing in map(str.strip, things) if thing]
    is_known = all(map(is_visible, things))
    if found["word"] in ("无", "没") and (not is_known or _begins_a_name(text, found)):
        return [], 0  # 无花果, 无锡, 没收
    return things, found.end() + length


def _starts_a_word(text: str, place: int) -> bool:
    return any(start == place for _, start, _ in rjieba.tokenize(text))


def _begins_a_name(text: str, found: re.Match[str]) -> bool:
    place = found.start("word")
    return any(is_visible(text[place : place + length]) for length in range(2, 6))
