"""What the tagger reads and says, and which of its concepts a person would name."""

from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array, unit
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.lexicon import KINDS, PLAIN_WORDS, SUBJECTS, THINGS

# A photo has one subject, which has one main colour and one count. Each is a softmax of its own.
CONTESTS = (SUBJECTS, ("colour",), ("count",))
_GENERAL_WORTH = 0.25  # Of calling a thing 动物 or 菜肴, beside naming it.
_LOOK_ALIKE = 0.65  # The cosine of two concepts, once their mean is taken out.
_OTHER_COLOUR = 0.7  # A colour that is not the subject's is easily given to the wrong thing.
_RUNNER_UP = 0.15
_CANDIDATES = 40  # The most probable concepts, among which redundant ones are looked for.


class Tags(NamedTuple):
    """Probabilities, [concepts] for one photo or [photos, concepts] for a batch."""

    present: Array  # That a person describing the photo would name the concept, or a kind of it.
    main: Array  # That it, or a kind of it, is the subject; or the subject's colour or count.

    def of(self, row: int) -> "Tags":
        return Tags(self.present[row], self.main[row])


class TaggerTable(NamedTuple):
    """The concepts, as the tagger's graph takes them. They are inputs so that users can add any."""

    embeddings: Array  # [C, D]
    kinds: Array  # [C]
    contests: Array  # [C, 3], one-hot or zero
    lineages: Array  # [P, 2]: each concept, paired with itself and with each broader term


def tagger_table(table: ConceptTable) -> TaggerTable:
    lexicon, kinds = table.lexicon, [concept.kind for concept in table.concepts]
    contests = np.array([[kind in members for members in CONTESTS] for kind in KINDS], np.float32)
    numbers = np.array([KINDS.index(kind) for kind in kinds], np.int64)
    pairs = [(number, term) for number in range(len(kinds)) for term in lexicon.lineage(number)]
    embeddings = table.embeddings.astype(np.float32, copy=False)
    return TaggerTable(embeddings, numbers, contests[numbers], np.array(pairs, np.int64))


class Chooser:
    """Names each thing once, as specifically as the tagger's certainty allows.

    A kind is named in place of its broader term when it has `specific` of that term's probability.
    """

    def __init__(self, table: ConceptTable, specific: float) -> None:
        self.lexicon = lexicon = table.lexicon
        self.specific, self._embeddings = specific, table.embeddings
        self._kinds = kinds = np.array([concept.kind for concept in lexicon.concepts])
        self._general = general = np.array([concept.general for concept in lexicon.concepts])
        self.is_thing = np.isin(kinds, THINGS)
        self._centre = table.embeddings[self.is_thing].mean(0)
        self._nameable = ~np.isin(kinds, [*PLAIN_WORDS, "blank", "count"]) & ~general
        self._colours, self._counts = (np.flatnonzero(kinds == k) for k in ("colour", "count"))
        is_general = general.tolist()
        steps = [
            sum(0.2 if is_general[term] else 1 for term in lexicon.lineage(number)[1:])
            for number in range(len(kinds))
        ]
        self._worth = np.where(general, _GENERAL_WORTH, 1) * specific ** -np.array(steps)
        self._worth *= np.isin(kinds, SUBJECTS)

    def subject(self, tags: Tags) -> int:
        """The name with the greatest expected worth: its probability, by how much it says."""
        return int((tags.main * self._worth).argmax())

    def choose(self, tags: Tags, least: float, most: int) -> list[int]:
        """The subject, its colour and count, and whatever else is at least that probable."""
        chosen = [self.subject(tags)]
        if self._kinds[chosen[0]] == "blank":
            return chosen
        for members in (self._colours, self._counts):
            chosen += members[tags.main[members] > 0.5].tolist()
        candidates = tags.present * self._nameable
        candidates[self._colours] *= candidates[self._colours] > _OTHER_COLOUR
        for number in _ranked(candidates, least):
            number = self._narrowed(number, tags.present, least)
            if not self._is_subject_again(number, chosen[0], tags) and not any(
                self._is_same_thing(number, other) for other in chosen
            ):
                chosen.append(number)
        return [number for number in chosen if not self._is_idle_colour(number, chosen[0])][:most]

    def searchable(self, tags: Tags) -> Array:
        """[concepts]: each thing's probability, or 0 where it would only repeat another keyword.

        金毛犬 brings its broader term 狗, by which people also search. It brings neither 动物,
        nor a term that it contains, as 橘猫 does 猫.
        """
        subject, concepts = self.subject(tags), self.lexicon.concepts
        shown = np.maximum(tags.present, tags.main) * self.is_thing * self.is_thing[subject]
        shown[self._general & (np.arange(len(shown)) != subject)] = 0
        kept: list[int] = []
        for number in sorted(_ranked(shown, 0), key=lambda number: number != subject):
            name = concepts[number].name
            repeated = [n for n in kept if name in concepts[n].name or concepts[n].name in name]
            if not repeated:
                kept.append(number)
            elif repeated == [self.lexicon.parent[number]] != [subject] and (
                shown[number] >= self.specific * shown[repeated[0]]
            ):
                shown[repeated[0]], kept[kept.index(repeated[0])] = 0, number
            else:
                shown[number] = 0
        return shown

    def _is_idle_colour(self, number: int, subject: int) -> bool:
        """Nobody gives the colour of a dish, or says 白色的白狼."""
        concepts = self.lexicon.concepts
        return self._kinds[number] == "colour" and (
            self._kinds[subject] == "dish" or concepts[number].name[0] in concepts[subject].name
        )

    def _is_subject_again(self, number: int, subject: int, tags: Tags) -> bool:
        """The runner-up for its name, or a part of that name: 肉 in 咖喱牛肉, 手机 in 手机界面."""
        kind, concepts = self._kinds[subject], self.lexicon.concepts
        if kind in ("dish", "picture") and concepts[number].name in concepts[subject].name:
            return True
        return kind == self._kinds[number] != "person" and tags.main[number] > _RUNNER_UP

    def _is_same_thing(self, first: int, second: int) -> bool:
        """A broader term, or a look-alike such as 打印机 beside 复印机."""
        if self.lexicon.related(first, second):
            return True
        kind = self._kinds[first]
        if kind != self._kinds[second] or kind == "person" or not self.is_thing[first]:
            return False
        one, other = unit(self._embeddings[[first, second]] - self._centre)
        return float(one @ other) > _LOOK_ALIKE

    def _narrowed(self, number: int, probability: Array, least: float) -> int:
        while children := self.lexicon.children[number]:
            best = children[int(probability[children].argmax())]
            if probability[best] < max(self.specific * probability[number], least):
                break
            number = best
        return number


def _ranked(probability: Array, least: float) -> list[int]:
    best = np.argpartition(-probability, min(_CANDIDATES, len(probability) - 1))[:_CANDIDATES]
    best = best[np.lexsort((best, -probability[best]))]
    return best[probability[best] > least].tolist()
