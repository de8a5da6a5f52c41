"""Plain values that pass between the layers. Field names are the JSON keys."""

from typing import Protocol

from msgspec import Struct


class PhotoFile(Protocol):
    """A path, or a photo packed inside another file."""

    def read_bytes(self) -> bytes: ...


class Keyword(Struct, frozen=True):
    word: str
    probability: float


class Alternative(Struct, frozen=True):
    caption: str
    score: float


class Caption(Struct, omit_defaults=True):
    """What zhcap says about one photo: a description, or an `error`."""

    image: str
    caption: str | None = None
    score: float | None = None  # The decoder's log probability of the sentence.
    confidence: float | None = None
    keywords: list[Keyword] | None = None
    alternatives: list[Alternative] | None = None
    error: str | None = None
    text: list[str] | None = None  # The picture's writing, most prominent first, if it was read.


class Recalls(Struct):
    """R@1, R@5 and R@10, ×100, under the keys r1, r5 and r10."""

    sentence_to_photo: dict[str, float]
    photo_to_sentence: dict[str, float]
    rsum: float
    images: int
    sentences: int


class Match(Struct, frozen=True):
    """Words of a query that were found with a photo."""

    source: str  # `file`, `folder`, `note` or `text`.
    text: str  # The name, or the line, that has them.


class Hit(Struct):
    """A photo that a search found, with what was stored when it was indexed."""

    image: str
    score: float
    caption: str | None = None
    keywords: list[Keyword] = []
    close: bool = False  # A good match, and not merely one of the nearest.
    matches: list[Match] = []  # Empty where the photo was found by its looks alone.
    text: list[str] | None = None
    taken: str | None = None  # YYYY-MM-DD.


class IndexUpdate(Struct):
    """What one run of indexing did, in photos."""

    index: str
    photos: int = 0  # In the whole index, afterwards.
    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    unreachable: int = 0  # Kept, because their drive or folder could not be read.
    failed: list[Caption] = []
    read: int = 0  # Pictures whose writing was read.


class FolderResult(Struct):
    photos: int  # All that the paths name, with those that an earlier run had done.
    failed: list[Caption]


class TrainingResult(Struct):
    """The figures are on the validation split."""

    model: str
    perplexity: float | None  # None for a matcher.
    keyword_map: float | None
    keyword_precision_at_5: float | None
    toy: bool
    recalls: Recalls | None = None  # A matcher's, with one sentence for each photo.


class Mismatches(Struct):
    """Photos, by name, on which a system's captions and the references disagree."""

    missing: list[str] = []  # Scored as empty captions.
    empty: list[str] = []
    extra: list[str] = []  # Not scored.
    duplicate: list[str] = []  # The first caption is scored.
    no_photo: list[str] = []  # Missing or unreadable, and left out of CLIPScore.
    no_objects: list[str] = []  # Not in the file of objects, and left out of CHAIR.


class Diversity(Struct):
    mean_length: float
    distinct_words: int
    unique_captions: float
    copied_from_training: float | None


class LengthWarning(Struct):
    """Captions and references differ so much in mean length that overlap scores mislead."""

    caption_length: float
    reference_length: float
    misleading: list[str]  # Keys of `Scores`.
    use: list[str]


class Spread(Struct):
    mean: float
    sd: float | None  # The sample standard deviation, which one run does not have.
    runs: int


class Scores(Struct, omit_defaults=True):
    """Every metric is ×100, and None where it is undefined or lacks what it needs."""

    bleu1: float | None
    bleu2: float | None
    bleu3: float | None
    bleu4: float | None
    bleu1_nobp: float | None
    bleu2_nobp: float | None
    bleu3_nobp: float | None
    bleu4_nobp: float | None
    meteor: float | None
    rouge_l: float | None
    cider: float | None
    content_precision: float | None
    content_recall: float | None
    content_f1: float | None
    clip_score: float | None
    ref_clip_score: float | None
    chair_s: float | None
    chair_i: float | None
    object_recall: float | None
    images: int
    signature: str
    intervals: dict[str, tuple[float, float]]  # 95%.
    diversity: Diversity
    mismatches: Mismatches
    notes: list[str]
    length_warning: LengthWarning | None = None
    system: str | None = None
    over_seeds: dict[str, Spread] | None = None  # Of all the runs that have this system's name.
    p_values: dict[str, float] | None = None  # Against the first system.
    characters: "Scores | None" = None
    human_ceiling: dict[str, float | None] | None = None
    keyword_map: float | None = None
    keyword_precision_at_5: float | None = None
    per_photo: list[dict[str, str | float | None]] | None = None
