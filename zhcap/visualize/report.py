"""One HTML file, with its photos and font inside, that shows how systems scored and on what."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from xml.etree.ElementTree import Element, tostring

from zhcap.common.files import write_bytes
from zhcap.common.parallel import thread_map
from zhcap.common.progress import log
from zhcap.data.dataset import load_examples
from zhcap.data.entries import Columns, Entry
from zhcap.data.photos import read_thumbnail
from zhcap.errors import DataError, PhotoError
from zhcap.evaluation import labels
from zhcap.evaluation.evidence import find_photos
from zhcap.records import PhotoFile, Scores
from zhcap.visualize.fonts import embedded_font_css
from zhcap.visualize.report_markup import tag
from zhcap.visualize.report_scores import badge, score_table

EXAMPLES = 12  # In each gallery, so that the file's size does not grow with the test set.
MAX_REFERENCES = 10
_THUMBNAIL = 256
_RANKED_BY = ("cider", "rouge_l", "clip_score")


class Report:
    """The results must have their `per_photo` rows, which are in one order for every system."""

    def __init__(
        self, results: Sequence[Scores], names: Sequence[str], references: Mapping[str, list[str]]
    ) -> None:
        self.results, self.names, self.references = results, names, references
        known = (key for key in _RANKED_BY if getattr(results[0], key) is not None)
        self.metric = next(known, "object_recall")
        self.rows = [result.per_photo or [] for result in results]
        self.photos = [str(row["image"]) for row in self.rows[0]]
        self.scores = [[float(row[self.metric] or 0) for row in rows] for rows in self.rows]

    def write(self, path: Path, files: Mapping[str, PhotoFile | None]) -> None:
        galleries = self._galleries()
        shown = sorted({photo for _, _, photos in galleries for photo in photos})
        sources = thread_map(_thumbnail, (files.get(self.photos[photo]) for photo in shown))
        thumbnails = dict(zip(shown, sources, strict=True))
        if lacking := sum(source is None for source in thumbnails.values()):
            log.warning("The report lacks %d of its photos; --images names their folder.", lacking)
        sections = self._summary()
        for title, method, photos in galleries:
            cards = (self._card(photo, thumbnails[photo]) for photo in photos)
            sections.append(_section(title, method, tag("div.cards", *cards)))
        body = tostring(tag("main", *sections), "unicode", method="html")
        page = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
        content = page.substitute(font=embedded_font_css(body), body=body)
        write_bytes(path, content.encode(errors="backslashreplace"))

    def _summary(self) -> list[Element]:
        method = (
            "Figures are ×100. In brackets, the 95% interval from bootstrap samples of the photos."
        )
        if len(self.results) > 1:
            method += " Each p is from a paired test against system 1."
        sections = []
        by_character = [result.characters for result in self.results if result.characters]
        for title, results in (("Scores", self.results), ("Scores by character", by_character)):
            if results:
                table, signature = score_table(results, self.names), results[0].signature
                sections.append(_section(title, method, table, tag("code", signature)))
        notes = dict.fromkeys(
            note if all(note in other.notes for other in self.results) else f"{name}: {note}"
            for name, result in zip(self.names, self.results, strict=True)
            for note in result.notes
        )
        if notes:
            sections[0].append(tag("ul.notes", *(tag("li", note) for note in notes)))
        return sections

    def _galleries(self) -> list[tuple[str, str, list[int]]]:
        """Each one's title, its rule, and its photos by position."""
        metric, everyone = labels.METRICS[self.metric], range(len(self.photos))
        by = f"By the systems' mean {metric}." if len(self.results) > 1 else f"By {metric}."
        ranked = sorted(everyone, key=lambda photo: -sum(own[photo] for own in self.scores))
        best = ranked[: min(EXAMPLES, (len(ranked) + 1) // 2)]
        galleries = [
            ("Best photos", by, best),
            ("Worst photos", by, ranked[len(best) :][::-1][:EXAMPLES]),
        ]
        for system, own in enumerate(self.scores[1:], 2):
            gain = [ours - theirs for ours, theirs in zip(own, self.scores[0], strict=True)]
            order = sorted(everyone, key=gain.__getitem__)
            for side, sign, photos in (("better", 1, order[::-1]), ("worse", -1, order)):
                ahead = [photo for photo in photos if sign * gain[photo] > 0]
                rule = (
                    f"{len(ahead):,} of {len(gain):,} photos, by {metric}; the widest gaps first."
                )
                galleries.append(
                    (f"Where system {system} is {side} than system 1", rule, ahead[: EXAMPLES // 2])
                )
        return [gallery for gallery in galleries if gallery[2]]

    def _card(self, photo: int, thumbnail: str | None) -> Element:
        name = self.photos[photo]
        captions = [
            tag(
                "p.caption",
                badge(system) if len(self.rows) > 1 else None,
                tag("span", str(rows[photo]["caption"]), lang="zh")
                if rows[photo]["caption"]
                else tag("em", "No caption"),
                tag("b", labels.number(self.scores[system][photo])),
            )
            for system, rows in enumerate(self.rows)
        ]
        references = self.references.get(name, [])
        items = [tag("li", text, lang="zh") for text in references[:MAX_REFERENCES]]
        if more := len(references) - len(items):
            items.append(tag("li", f"and {more:,} more"))
        picture = tag("img", src=thumbnail, alt=name) if thumbnail else None
        return tag(
            "article",
            picture,
            tag("h3", name),
            *captions,
            *([tag("h4", "References"), tag("ul", *items)] if items else []),
        )


def photos_of(
    names: Sequence[str], references: Path | None, images: Path | None, columns: Columns
) -> dict[str, PhotoFile | None]:
    """The scores stand without the photos, so failing to find them is only worth a note."""
    try:
        if not references:
            return find_photos([Entry(name, "") for name in names], images) if images else {}
        folder = images or (references if references.is_dir() else references.parent)
        return {e.name: e.file for e in load_examples(references, folder, columns)}
    except DataError as error:
        log.warning("For the report's photos, %s.", error)
        return {}


def _section(title: str, method: str, *content: Element) -> Element:
    return tag("section", tag("h2", title), tag("p.method", method), *content)


def _thumbnail(file: PhotoFile | None) -> str | None:
    if file is None:
        return None
    try:
        image = read_thumbnail(file, _THUMBNAIL)
    except PhotoError:
        return None
    image.save(content := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
