"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option


def choices(words: str) -> Callable[[], list[str]]:
    """What the shell offers for an option's value."""
    return lambda: words.split()


Models = Annotated[
    list[str] | None,
    Option("--model", help="A model folder, a hub name or 'builtin'. Repeat it for an ensemble."),
]
Device = Annotated[
    str, Option(help="auto, cpu, cuda, cuda:N or mps.", autocompletion=choices("auto cpu cuda mps"))
]
Precision = Annotated[
    str | None,
    Option(
        help="The encoder's: int8, or float32 (slower).", autocompletion=choices("int8 float32")
    ),
]
Vocabulary = Annotated[Path | None, Option(help="A file of your own keywords, one on each line.")]
Data = Annotated[Path | None, Option(help="A data set's folder or caption file.")]
Images = Annotated[Path | None, Option(help="Where the photos are, if not beside the captions.")]
ImageColumn = Annotated[str | None, Option(help="The column of photo names, by header or number.")]
CaptionColumn = Annotated[str | None, Option(help="The column of captions, by header or number.")]
TOKENIZER_HELP = "jieba, pkuseg, char, or none for text already split on spaces."
Tokenizer = Annotated[
    str, Option(help=TOKENIZER_HELP, autocompletion=choices("jieba pkuseg char none"))
]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Output = Annotated[Path | None, Option("-o", "--output", help="Write the captions to this file.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
BeamSize = Annotated[int | None, Option(help="Default: the model's own.")]
LengthPenalty = Annotated[float | None, Option(help="Rank by log probability / length^this.")]
Consensus = Annotated[
    float | None, Option(help="The weight of agreeing with similar training photos; 0 is none.")
]
Ensemble = Annotated[
    str | None, Option(help="Keep the best member's caption (default), or average at each word.")
]
Rerank = Annotated[bool, Option("--rerank", help="Let SigLIP 2 choose among the beams; slower.")]
Ocr = Annotated[
    bool | None,
    Option(
        "--ocr/--no-ocr",
        help="Read the writing in every picture, or in none. Default: where it shows.",
    ),
]
KeepPunctuation = Annotated[bool, Option("--keep-punctuation", help="Score punctuation too.")]
Characters = Annotated[bool, Option("--characters", help="Also score by character.")]
HumanCeiling = Annotated[
    bool, Option("--human-ceiling", help="Score each reference against the rest.")
]
PerPhoto = Annotated[Path | None, Option(help="Write each photo's scores to this .jsonl or .csv.")]
Report = Annotated[Path | None, Option(help="Write the scores and example photos to this .html.")]
ScorerName = Annotated[str, Option(help="zhcap, or official for pycocoevalcap.")]
Frequencies = Annotated[
    Path | None, Option(help="A caption file to take CIDEr's frequencies from.")
]
Include = Annotated[list[str] | None, Option(help="Words that the caption must have.")]
Exclude = Annotated[list[str] | None, Option(help="Words that it must not have, nor a synonym.")]
Name = Annotated[
    list[str] | None, Option(help="What to call the subject (咪咪), or a thing (猫=咪咪).")
]
Detailed = Annotated[bool, Option("--detailed", help="Write 30 to 60 characters.")]
Objects = Annotated[
    Path | None, Option(help="What each photo shows, for CHAIR: COCO's instances, or a table.")
]
Table = Annotated[
    str | None,
    Option(
        help="Print a table to paste: markdown or latex.", autocompletion=choices("markdown latex")
    ),
]
Metrics = Annotated[str | None, Option(help="The columns of --table, such as bleu4,cider.")]
