"""The report's table: each system's scores, with their intervals drawn."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from zhcap.evaluation import labels
from zhcap.records import Scores
from zhcap.visualize.report_markup import tag


def badge(system: int) -> Element:
    """Systems go by number and colour, because their files' names are long."""
    return tag("span.badge", str(system + 1), style=_colour(system))


def score_table(results: Sequence[Scores], names: Sequence[str]) -> Element:
    ceiling = results[0].human_ceiling
    heads = [
        tag("th", badge(system) if len(names) > 1 else None, name, scope="col")
        for system, name in enumerate(names)
    ]
    heads += [tag("th", "Human ceiling", scope="col")] if ceiling else []
    rows = []
    # The most quoted first: CIDEr, down to BLEU-1; then the others, and BLEU without its penalty.
    metrics = labels.measured(results)
    overlap = [key for key in reversed(metrics) if key in labels.OVERLAP]
    for key in sorted(dict.fromkeys([*overlap, *metrics]), key=lambda key: "nobp" in key):
        label = metrics[key]
        cells = [_cell(result, key) for result in results]
        cells += [tag("td", labels.number(ceiling.get(key)))] if ceiling else []
        rows.append(tag("tr", tag("th", label, scope="row"), *cells, _intervals(results, key)))
    for label, *values in labels.other_rows(results):
        rows.append(tag("tr.minor", tag("th", label, scope="row"), *(tag("td", v) for v in values)))
    head = tag("tr", tag("td"), *heads, tag("th", "95% interval, from zero", scope="col"))
    table = tag("table", tag("thead", head), tag("tbody", *rows))
    return tag("div.scrolls", table, tabindex="0")


def _cell(result: Scores, key: str) -> Element:
    details = f" {labels.interval(result, key)} {labels.significance(result, key)}".rstrip()
    value = labels.number(getattr(result, key)) + "*" * labels.misleads(result, key)
    return tag("td", tag("b", value), tag("small", details))


def _intervals(results: Sequence[Scores], key: str) -> Element:
    drawn = {
        system: (result.intervals[key][0], getattr(result, key), result.intervals[key][1])
        for system, result in enumerate(results)
        if labels.interval(result, key)
    }
    scale = 100 / max([100.0, *(max(points) for points in drawn.values())])
    bars = [
        tag(
            "div.bar",
            tag("i", style=f"width:{value * scale:.2f}%"),
            tag("u", style=f"left:{low * scale:.2f}%;width:{(high - low) * scale:.2f}%"),
            style=_colour(system),
        )
        for system, (low, value, high) in drawn.items()
    ]
    return tag("td.plot", *bars)


def _colour(system: int) -> str:
    return f"--system:var(--colour{system % 6})"
