"""Concepts: the things that a keyword can name, with their synonyms and broader terms."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from msgspec import Struct

from zhcap.common.files import ASSETS

# What a photo can be of. These are the keywords that users see.
THINGS = (
    *"animal plant dish food drink produce person clothing vehicle furniture object".split(),
    *"building landmark place nature activity event picture".split(),
)
# Stored models know a kind by its position here, so new ones go at the end. `blank` is a picture
# with nothing to see; the last four are words outside the lexicon, by their part of speech.
KINDS = (*THINGS, "blank", "colour", "count", "setting", "writing", "noun", "verb", "modifier")
SUBJECTS = (*THINGS, "blank")
PLAIN_WORDS = KINDS[-3:]


class Concept(Struct, array_like=True):
    words: list[str]  # Synonyms, the usual one first.
    kind: str = ""
    measure: str = ""  # 只 in 一只狗.
    english: str = ""
    broader: str = ""  # 狗 for 金毛犬.
    general: bool = False  # Like 动物 or 餐具: too wide to say what a photo is of.

    @property
    def name(self) -> str:
        return self.words[0]


class Lexicon:
    """Concepts by number, in a forest whose parents are the broader terms."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self.concepts = list(concepts)
        self.number = {w: n for n, c in reversed(list(enumerate(concepts))) for w in c.words}
        self.parent = [self.number.get(concept.broader) for concept in concepts]
        self.children: list[list[int]] = [[] for _ in concepts]
        for child, parent in enumerate(self.parent):
            if parent is not None:
                self.children[parent].append(child)
        # The words that a decoder copies. It writes all others from its own vocabulary.
        self.copied = {w for w, n in self.number.items() if concepts[n].kind not in PLAIN_WORDS}

    @cached_property
    def beginnings(self) -> set[str]:
        """The first three characters of each copied word."""
        return {word[:3] for word in self.copied}

    def lineage(self, number: int) -> list[int]:
        """The concept, and then its ever broader terms."""
        parent = self.parent[number]
        return [number] if parent is None else [number, *self.lineage(parent)]

    def subtree(self, number: int) -> list[int]:
        """The concept, and every kind of it."""
        return [number, *(n for child in self.children[number] for n in self.subtree(child))]

    def related(self, first: int, second: int) -> bool:
        """Whether they can be two names for one thing, as 狗 and 金毛犬 can."""
        return first in self.lineage(second) or second in self.lineage(first)

    def synonyms(self, word: str) -> list[str]:
        return self.concepts[self.number[word]].words if word in self.number else [word]

    def unknown(self, words: Iterable[str]) -> list[str]:
        return [word for word in dict.fromkeys(words) if word not in self.number]


@cache
def shipped_lexicon() -> Lexicon:
    _, *lines = (ASSETS / "lexicon.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    return Lexicon(
        [Concept(row[0].split(), row[1], row[2], row[3], row[4], bool(row[5])) for row in rows]
    )
