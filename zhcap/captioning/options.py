"""What a user may ask of one captioning call."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from zhcap.config import Amount, Settings, Whole
from zhcap.errors import UsageError
from zhcap.generation.sampling import Sampling
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.keywords.steering import Steering
from zhcap.text.forms import normalize
from zhcap.text.scripts import to_simplified

MAX_INCLUDED = 4  # Each doubles the number of beams.
_QUOTES = " \"'“”‘’「」『』"


class CaptionOptions(Settings):
    """A setting left at None takes the model's own."""

    beam_size: int | None = None
    length_penalty: float | None = None
    consensus: Amount | None = None
    n_best: Annotated[int, Meta(ge=1, le=100)] = 1
    sample: bool = False
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    include: list[str] = []
    exclude: list[str] = []
    name: list[str] = []  # 咪咪 for the subject, or 猫=咪咪 for any cat.
    detailed: bool = False
    ensemble: Literal["average", "best"] | None = None
    rerank: bool = False
    top: Whole = 5  # Keywords.
    min_probability: Annotated[float, Meta(ge=0, le=1)] | None = None  # Of a keyword.
    traditional: bool = False
    ocr: bool | None = None  # Read every picture, or none. By default, those that have writing.

    def __post_init__(self) -> None:
        self.include, self.exclude, self.name = map(
            _listed, (self.include, self.exclude, self.name)
        )
        if self.traditional:
            self.include = list(dict.fromkeys(map(to_simplified, self.include)))
        if not all(0 < len(word) <= 20 for word in self.include + self.exclude + self.name):
            raise UsageError(
                "a word to include or exclude, or a name, must have 1 to 20 characters"
            )
        if sum("=" not in name for name in self.name) > 1:
            raise UsageError("the subject can have one name; name other things as in 猫=咪咪")
        if len(self._required) > MAX_INCLUDED:
            raise UsageError(f"at most {MAX_INCLUDED} words can be included; drop some")
        if (self._required or self.rerank) and self.is_sampled:
            raise UsageError("--include and --rerank need beam search; drop the sampling options")

    @property
    def _required(self) -> list[str]:
        return list(dict.fromkeys([n for n in self.name if "=" not in n] + self.include))

    def steering(self, table: ConceptTable | None) -> Steering:
        """Synonyms come from the model's own concepts, or else from the shipped lexicon."""
        if not (self.exclude or self.name):
            return Steering(tuple(self.include), detailed=self.detailed)
        lexicon = table.lexicon if table else shipped_lexicon()
        asked = self.exclude + [to_simplified(word) for word in self.exclude]
        exclude = dict.fromkeys(synonym for word in asked for synonym in lexicon.synonyms(word))
        parts = (name.partition("=") for name in self.name if "=" in name)
        names = tuple((to_simplified(thing.strip()), name.strip()) for thing, _, name in parts)
        for thing, name in names:
            if thing not in lexicon.copied or not name:
                raise UsageError(f"cannot name '{thing}'; give a keyword and a name, as in 猫=咪咪")
        for word in (*self._required, *(name for _, name in names)):
            if any(banned in word for banned in exclude):
                raise UsageError(f"{word} is both included and excluded; drop one")
        subject = next((name for name in self.name if "=" not in name), "")
        return Steering(tuple(self._required), tuple(exclude), subject, names, self.detailed)

    @property
    def is_sampled(self) -> bool:
        return self.sample or bool(self.given(Sampling).keys() - {"seed"})

    def given(self, group: type[Settings]) -> dict[str, object]:
        values = {name: getattr(self, name, None) for name in group.__struct_fields__}
        return {name: value for name, value in values.items() if value is not None}


def _listed(values: list[str]) -> list[str]:
    """People part words by commas, and put quotation marks round them."""
    words = (word for value in values for word in re.split("[,、;]", normalize(value)))
    stripped = [word.strip(_QUOTES) for word in words]
    return list(dict.fromkeys(filter(None, stripped))) or stripped[:1]
