"""The slots that a copying decoder is offered in training, and its caption written with them.

It should meet what it will meet in use: keywords of all probabilities, some of which the caption
passes over. A photo is offered what a tagger that never trained on it found. A sentence has no
photo, so its own things are offered among those of a sentence with the same subject.
"""

import random
from collections import defaultdict
from collections.abc import Sequence

from zhcap.keywords.lexicon import SUBJECTS, THINGS, Lexicon
from zhcap.keywords.slots import DETAILED, Slot, length_class
from zhcap.text.forms import is_punctuation
from zhcap.text.grammar import MEASURE_WORDS, is_content_word
from zhcap.text.vocabulary import FIRST_POINTER, POINTERS, UNKNOWN, Vocabulary
from zhcap.training.tagging import Labels

# The shares of captions that practise what --include and --name ask for.
_REQUIRED_THING, _REQUIRED_WORD, _NAMED = 0.25, 0.2, 0.08
_PASSED_OVER = 2
_SEVERAL = frozenset("几 群 些 们 许多 很多 一些 排 串 堆 四 五 满".split())


def likely_slots(tagged: Sequence[Slot], least: float) -> list[Slot]:
    return [slot for slot in tagged if slot.present > least or slot is tagged[0]]


class Offers:
    def __init__(self, lexicon: Lexicon, vocabulary: Vocabulary, labels: Sequence[Labels]) -> None:
        self.lexicon, self.ids, self.labels = lexicon, vocabulary.ids, labels
        self.content = set(filter(is_content_word, vocabulary.words))
        self.kinds = [concept.kind for concept in lexicon.concepts]
        self.colours = [number for number, kind in enumerate(self.kinds) if kind == "colour"]
        self.alike: dict[int, list[int]] = defaultdict(list)  # Items, by their subject's family.
        for item, own in enumerate(labels):
            self.alike[self._family(own.winners[0])].append(item)

    def for_photo(
        self, tagged: Sequence[Slot], item: int, words: Sequence[str], draw: random.Random
    ) -> tuple[list[Slot], list[int]]:
        return self._write(likely_slots(tagged, draw.uniform(0.2, 0.5)), item, words, draw)

    def for_sentence(
        self, item: int, words: Sequence[str], draw: random.Random
    ) -> tuple[list[Slot], list[int]]:
        own = self.labels[item]
        subject, colour, count = own.winners
        unsaid = []
        if colour < 0 and draw.random() < 0.5:
            unsaid.append(draw.choice(self.colours))
        if count < 0 and draw.random() < 0.7:
            unsaid.append(self.lexicon.number["多个" if _SEVERAL.intersection(words) else "单个"])
        offered = [self._imagined(number, True, draw) for number in unsaid]
        if draw.random() < 0.4:
            offered.append(self._imagined(draw.choice(self.colours), False, draw))
        for _ in range(2):
            for number in self.labels[draw.choice(self.alike[self._family(subject)])].named:
                others = [*own.named, *(slot.concept or 0 for slot in offered)]
                if (
                    self.kinds[number] in (*THINGS, "setting")
                    and self._family(number) != self._family(subject)
                    and not any(self.lexicon.related(number, other) for other in others)
                    and draw.random() < 0.6
                ):
                    offered.append(self._imagined(number, False, draw))
        return self._write(offered, item, words, draw)

    def _write(
        self, offered: list[Slot], item: int, words: Sequence[str], draw: random.Random
    ) -> tuple[list[Slot], list[int]]:
        """The slots, and the caption's tokens. What the caption names is always offered."""
        winners, words = self.labels[item].winners, list(words)
        said = dict.fromkeys(word for word in words if word in self.lexicon.copied)
        exact = {self.lexicon.number[word] for word in said}
        spare = [slot for slot in offered if slot.concept not in exact]
        found = {slot.concept: slot for slot in offered}
        used = []
        for word in said:
            number = self.lexicon.number[word]
            main = any(w >= 0 and self.lexicon.related(number, w) for w in winners)
            slot = found.get(number) or self._take_rival(spare, number, main)
            slot = slot or self._imagined(number, main, draw)
            used.append(slot._replace(word=word, concept=number))

        if used and draw.random() < _REQUIRED_THING:
            for place in draw.choices(range(len(used)), k=draw.choice((1, 1, 2))):
                used[place] = used[place]._replace(required=True)
        if draw.random() < _NAMED:
            self._name_subject(used, words)
        # A word too rare for the vocabulary is practice at placing any word that a user asks for.
        plain = [w for w in dict.fromkeys(words) if w not in said and not is_punctuation(w)]
        asked = [word for word in plain if word not in self.ids]
        content = [word for word in plain if word in self.content]
        if content and draw.random() < _REQUIRED_WORD:
            asked.append(draw.choice(content))
        used += [Slot(word, self.lexicon.number.get(word), required=True) for word in asked]

        if length_class(len("".join(words))) >= DETAILED:
            spare = self._least_probable(spare)
        slots = (used + spare)[: len(POINTERS)]
        pointers = {s.word: FIRST_POINTER + n for n, s in enumerate(slots[: len(used)])}
        return slots, [pointers.get(word) or self.ids.get(word, UNKNOWN) for word in words]

    def _least_probable(self, spare: list[Slot]) -> list[Slot]:
        """A detailed caption should learn to pass over doubtful keywords, and no others."""
        counts = [slot for slot in spare if self.kinds[slot.concept or 0] == "count"]
        others = sorted((s for s in spare if s not in counts), key=lambda slot: slot.present)
        return counts + others[:_PASSED_OVER]

    def _take_rival(self, spare: list[Slot], number: int, main: bool) -> Slot | None:
        """Remove the tagger's own name for this thing, or its wrong guess at the subject."""
        for slot in spare:
            assert slot.concept is not None
            kinds = self.kinds[slot.concept], self.kinds[number]
            rivals = kinds[0] == kinds[1] or (kinds[0] in SUBJECTS and kinds[1] in SUBJECTS)
            if self.lexicon.related(slot.concept, number) or (main and rivals and slot.main > 0.3):
                spare.remove(slot)
                return slot
        return None

    def _imagined(self, number: int, main: bool, draw: random.Random) -> Slot:
        """With probabilities such as the tagger gives."""
        present = draw.uniform(0.5, 1) if main else draw.uniform(0.3, 1)
        share = draw.uniform(0.6, 1) if main else draw.random() ** 4 / 3
        return Slot(self.lexicon.concepts[number].name, number, present, present * share)

    def _name_subject(self, used: list[Slot], words: list[str]) -> None:
        """一只猫躺在沙发上 → 咪咪躺在沙发上."""
        for place, slot in enumerate(used):
            at = words.index(slot.word)
            if slot.main > 0.3 and at >= 2 and words[at - 2] == "一":
                if words[at - 1] in MEASURE_WORDS and words[at - 1] not in _SEVERAL:
                    del words[at - 2 : at]
                    used[place] = slot._replace(named=True, required=True)
                return

    def _family(self, number: int) -> int:
        """Siblings share their company: whatever surrounds one dog may surround another."""
        parent = self.lexicon.parent[number] if number >= 0 else None
        return number if parent is None else parent
