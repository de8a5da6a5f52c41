"""What people call each figure, for the printed tables and the HTML report alike."""

from collections.abc import Iterator, Sequence

from zhcap.records import LengthWarning, Scores

OVERLAP = {
    **{f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{f"bleu{n}_nobp": f"BLEU-{n}, no brevity penalty" for n in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
METRICS = {
    **OVERLAP,
    "content_precision": "Content precision",
    "content_recall": "Content recall",
    "content_f1": "Content F1",
    "clip_score": "CLIPScore",
    "ref_clip_score": "RefCLIPScore",
    "chair_s": "CHAIRs ↓",
    "chair_i": "CHAIRi ↓",
    "object_recall": "Objects named",
}
LOWER_IS_BETTER = ("chair_s", "chair_i")
_DIVERSITY = {
    "mean_length": "Mean length",
    "distinct_words": "Distinct words",
    "unique_captions": "Unique captions, %",
    "copied_from_training": "Copied from training, %",
}
_KEYWORDS = {"keyword_map": "Keyword mAP", "keyword_precision_at_5": "Keyword precision at 5"}


def measured(results: Sequence[Scores]) -> dict[str, str]:
    """The metrics to show. With references that is every overlap score, even an undefined one."""
    return {
        key: label
        for key, label in METRICS.items()
        if any(getattr(r, "bleu1" if key in OVERLAP else key) is not None for r in results)
    }


def other_rows(results: Sequence[Scores]) -> Iterator[list[str]]:
    """The figures that have no interval: a label, and then a cell for each system."""
    for labels, sources in ((_DIVERSITY, [r.diversity for r in results]), (_KEYWORDS, results)):
        for key, label in labels.items():
            if getattr(sources[0], key) is not None:
                yield [label, *(number(getattr(source, key)) for source in sources)]
    yield ["Photos", *(str(result.images) for result in results)]


def number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


def interval(result: Scores, key: str) -> str:
    known = key in result.intervals and getattr(result, key) is not None
    return "({:.1f}–{:.1f})".format(*result.intervals[key]) if known else ""


def significance(result: Scores, key: str) -> str:
    return f"p={result.p_values[key]:.3f}" if result.p_values and key in result.p_values else ""


def misleads(result: Scores, key: str) -> bool:
    return result.length_warning is not None and key in result.length_warning.misleading


def length_note(*warnings: LengthWarning) -> str:
    lengths = ", ".join(dict.fromkeys(f"{warning.caption_length:.0f}" for warning in warnings))
    return (
        f"These captions' mean length is {lengths} and the references' "
        f"{warnings[0].reference_length:.0f}, so CIDEr, BLEU, ROUGE-L and METEOR mislead. "
        "Use content F1 and recall, CLIPScore, and CHAIR with objects named."
    )


def length_footnotes(results: Sequence[Scores]) -> list[str]:
    """What the star on a misleading score means, if there is one."""
    warnings = [result.length_warning for result in results if result.length_warning]
    return [f"* {length_note(*warnings)}"] if warnings else []
