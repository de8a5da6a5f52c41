"""What a user may ask of one captioning call."""

from typing import Annotated, Literal

from msgspec import Meta

from zhcap.config import Settings, Whole
from zhcap.errors import UsageError
from zhcap.generation.sampling import Sampling
from zhcap.text.forms import normalize
from zhcap.text.scripts import to_simplified

MAX_INCLUDED = 4  # Each doubles the number of beams.


class CaptionOptions(Settings):
    """A setting left at None takes the model's own."""

    beam_size: int | None = None
    length_penalty: float | None = None
    n_best: Annotated[int, Meta(ge=1, le=100)] = 1
    sample: bool = False
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    include: list[str] = []
    exclude: list[str] = []
    ensemble: Literal["average", "best"] | None = None
    rerank: bool = False
    top: Whole = 5  # Keywords.
    traditional: bool = False  # For the results, and for `include` and `exclude`.

    def __post_init__(self) -> None:
        self.include, self.exclude = map(self._as_models_write, (self.include, self.exclude))
        if not all(0 < len(word) <= 20 for word in self.include + self.exclude):
            raise UsageError("a word to include or exclude must have 1 to 20 characters")
        if len(self.include) > MAX_INCLUDED:
            raise UsageError(f"at most {MAX_INCLUDED} words can be included; drop some")
        if clash := [word for word in self.include if any(e in word for e in self.exclude)]:
            raise UsageError(f"{clash[0]} is both included and excluded; drop one")
        if (self.include or self.rerank) and self.is_sampled:
            raise UsageError("--include and --rerank need beam search; drop the sampling options")

    def _as_models_write(self, words: list[str]) -> list[str]:
        spelt = map(normalize, words)
        return list(dict.fromkeys(map(to_simplified, spelt) if self.traditional else spelt))

    @property
    def is_sampled(self) -> bool:
        return self.sample or bool(self.given(Sampling).keys() - {"seed"})

    def given(self, group: type[Settings]) -> dict[str, object]:
        values = {name: getattr(self, name, None) for name in group.__struct_fields__}
        return {name: value for name, value in values.items() if value is not None}
