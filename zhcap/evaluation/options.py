"""What a user may ask of one scoring call."""

from dataclasses import dataclass

from zhcap.data.entries import AUTOMATIC, Columns
from zhcap.evaluation.pairing import Source


@dataclass(frozen=True)
class ScoreOptions:
    tokenizer: str = "jieba"
    keep_punctuation: bool = False
    characters: bool = False  # Add the scores by character.
    human_ceiling: bool = False
    per_photo: bool = False
    subset: bool = False  # Score only the photos that every system captions.
    scorer: str = "zhcap"
    document_frequencies: Source | None = None
    training: Source | None = None
    columns: Columns = AUTOMATIC
