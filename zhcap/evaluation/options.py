"""What a user may ask of one scoring call."""

from dataclasses import dataclass

from zhcap.common.files import StrPath
from zhcap.data.entries import AUTOMATIC, Columns
from zhcap.data.objects import ObjectSource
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
    images: StrPath | None = None  # The photos' folder, for CLIPScore.
    clip: bool = False  # CLIPScore for a test set, whose photos are known.
    objects: ObjectSource | None = None  # What each photo shows, for CHAIR.
    columns: Columns = AUTOMATIC
