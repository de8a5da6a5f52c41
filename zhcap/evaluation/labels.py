"""What people call each figure, for the printed table and the HTML report alike."""

from collections.abc import Iterator, Sequence

from zhcap.records import Scores

METRICS = {
    **{f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{f"bleu{n}_nobp": f"BLEU-{n}, no brevity penalty" for n in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
_DIVERSITY = {
    "mean_length": "Mean length",
    "distinct_words": "Distinct words",
    "unique_captions": "Unique captions, %",
    "copied_from_training": "Copied from training, %",
}
_KEYWORDS = {"keyword_map": "Keyword mAP", "keyword_precision_at_5": "Keyword precision at 5"}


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
