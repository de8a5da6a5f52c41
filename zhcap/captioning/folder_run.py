"""Caption the photos that some paths name, into a file, sidecars or standard output."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.inputs import gather, take_shard, without_companions, without_repeats
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.writers import sidecars
from zhcap.captioning.writers.formats import SUBMISSIONS, WRITERS, Writer, one_line, write_text
from zhcap.captioning.writers.resumable import ResumableOutput, sole_writer
from zhcap.captioning.writers.template import check_template
from zhcap.common.files import file_digest, refuse_overwrite, remove_scratch_files
from zhcap.common.progress import log, track
from zhcap.data.photos import looks_like_photo
from zhcap.encoders.features import NamedPhoto
from zhcap.errors import UsageError, ZhcapError
from zhcap.records import Caption, FolderResult

SIDECAR_PROBABILITY = 0.5  # A wrong keyword in a photo library costs more than a missing one.


@dataclass
class FolderRun:
    paths: list[str]
    shard: str | None
    load: Callable[[], Captioner]
    vocabulary: Path | None
    options: CaptionOptions
    captions: bool
    output_format: str
    template: str | None
    output: Path | None
    overwrite: bool

    def __post_init__(self) -> None:
        self.failed: list[Caption] = []
        beside = self.output_format in sidecars.SUFFIXES
        if beside and self.output:
            raise UsageError("sidecars go beside their photos; drop -o")
        if (beside or self.template) and self.options.min_probability is None:
            self.options = replace(self.options, min_probability=SIDECAR_PROBABILITY)
        if self.template is not None:
            if not beside and self.output_format != "text":
                raise UsageError("--template needs --format sidecar, xmp or text")
            check_template(self.template, self.captions)

    def run(self) -> FolderResult:
        if "" in self.paths:  # An unset shell variable; as a path it would mean this folder.
            raise UsageError("a path is empty; name a photo or a folder")
        photos = gather(without_companions(self.paths))
        if not photos:
            raise ZhcapError(f"there are no photos in {', '.join(self.paths)}; check the path")
        photos = take_shard(photos, self.shard) if self.shard else photos
        if self.output_format in (*SUBMISSIONS, *sidecars.SUFFIXES):
            photos = without_repeats(photos)
        if self.output_format in SUBMISSIONS:  # Find a clash of ids now, not after the last photo.
            self._writer((Caption(photo.name) for photo in photos), io.StringIO())
        if self.output_format in sidecars.SUFFIXES:
            self._to_sidecars(photos)
        elif self.output:
            self._to_file(photos, self.output)
        else:
            self._writer(self._results(photos), sys.stdout)
        if self.failed and len(photos) > 1:  # Their own lines may have scrolled away long ago.
            log.error("%d of %d photos failed.", len(self.failed), len(photos))
        return FolderResult(len(photos), self.failed)

    def _to_file(self, photos: list[NamedPhoto], path: Path) -> None:
        files, streams = _files(photos), self.output_format not in SUBMISSIONS
        if path.is_file() and looks_like_photo(path):
            raise UsageError(f"{path} is a photo; give -o the name of a file for the results")
        refuse_overwrite(path, overwrite=True)  # It must at least be a plain file.
        with sole_writer(path):
            settings = self._settings(photos)
            output = ResumableOutput(
                path,
                self._writer,
                streams,
                files,
                settings,
                self.overwrite,
                SUBMISSIONS.get(self.output_format, str),
            )
            left = [photo for photo in photos if photo.name not in output.done]
            if output.done:
                log.info("Continuing %s: %d done, %d to do.", path, len(output.done), len(left))
            try:
                output.write(self._results(left), [photo.name for photo in photos])
            except KeyboardInterrupt:
                log.info("Stopped. The same command goes on from here.")
                raise

    def _to_sidecars(self, photos: list[NamedPhoto]) -> None:
        files = _files(photos)
        suffix = sidecars.SUFFIXES[self.output_format]
        paths = sidecars.sidecar_paths(files.values(), suffix, self.overwrite)
        remove_scratch_files(paths.values())
        describes = self.captions or bool(self.template)
        left = [
            p
            for p in photos
            if self.overwrite or not sidecars.is_done(paths[files[p.name]], describes)
        ]
        if kept := len(photos) - len(left):
            log.info(
                "Left the sidecars of %d photos as they are; --overwrite writes them anew.", kept
            )
        for result in (result for result in self._results(left) if not result.error):
            path = paths[files[result.image]]
            try:
                sidecars.write_sidecar(
                    path, files[result.image], result, self.template, self.overwrite
                )
            except (OSError, ZhcapError) as error:
                cause = getattr(error, "strerror", None) or error
                self._fail(result.image, f"cannot write {path.name}: {cause}")
        log.info("Sidecars written: %d.", len(left) - len(self.failed))

    def _results(self, photos: list[NamedPhoto]) -> Iterator[Caption]:
        if not photos:
            return
        results = self._captioner.stream(photos, self.options, self.captions)
        for result in track(results, "Describing", len(photos)):
            if result.error:
                self._fail(result.image, result.error)
            # The journal copies each result, and must not keep writing that the output does not.
            yield result if self.output_format == "jsonl" else replace(result, text=None)

    def _fail(self, name: str, cause: str) -> None:
        self.failed.append(Caption(name, error=cause))
        log.error("%s", one_line(f"{name}: {cause}"))

    def _settings(self, photos: list[NamedPhoto]) -> dict[str, object]:
        """All that the output depends on, under the names by which a refusal mentions it."""
        captioner = self._captioner
        return {
            "command": self.captions,
            "paths": [(str(Path(path)), os.path.realpath(path)) for path in self.paths],
            # One photo more or fewer moves the rest to other shards.
            "the shard's photos": self.shard and [photo.name for photo in photos],
            "model": [(m.manifest.checksums, m.manifest.search) for m in captioner.models],
            "precision": list(captioner.feature_specs.values()),
            "vocabulary": self.vocabulary and file_digest(self.vocabulary),
            "format": self.output_format,
            "template": self.template,
        } | {
            name.replace("_", "-"): getattr(self.options, name)
            for name in self.options.__struct_fields__
        }

    @cached_property
    def _captioner(self) -> Captioner:
        return self.load()

    @property
    def _writer(self) -> Writer:
        if self.template:
            return partial(write_text, template=self.template)
        return WRITERS[self.output_format]


def _files(photos: list[NamedPhoto]) -> dict[str, Path]:
    return {name: photo for name, photo in photos if isinstance(photo, Path)}
