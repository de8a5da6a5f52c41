"""Concepts: the things that a keyword can name, each with its synonyms and its class."""

from collections.abc import Iterable

from msgspec import Struct

from zhcap.common.files import ASSETS

# Classes whose words fit each other's sentences.
_FAMILIES = {
    **dict.fromkeys(["bird", "sealife", "insect"], "animal"),
    **dict.fromkeys(["fruit", "vegetable"], "food"),
    **dict.fromkeys(["aircraft", "boat"], "vehicle"),
    "flower": "plant",
    "landmark": "building",
    "appliance": "device",
}


class Concept(Struct, array_like=True):
    words: list[str]  # Synonyms, the usual one first.
    kind: str = ""
    measure: str = ""  # 只 in 一只狗.
    hint: str = ""

    @property
    def family(self) -> str:
        return _FAMILIES.get(self.kind, self.kind)

    @property
    def prompts(self) -> list[str]:
        """Bare words match photos better than "a photo of" does, in Chinese."""
        return [*self.words[:2], *filter(None, [self.hint])]


def read_lexicon() -> list[Concept]:
    concepts = []
    for line in (ASSETS / "lexicon.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            kind, measure, entries = line.split(" | ")
            for words, _, hint in (entry.partition("=") for entry in entries.split()):
                concepts.append(
                    Concept(words.split("/"), kind, measure.strip("-"), hint.replace("_", " "))
                )
    return concepts


def new_concepts(words: Iterable[str], known: Iterable[Concept]) -> list[Concept]:
    covered = {word for concept in known for word in concept.words}
    return [Concept([word]) for word in dict.fromkeys(words) if word not in covered]
