"""`zhcap explain` and `zhcap curves`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import zhcap
from zhcap.cli import options as shared
from zhcap.errors import PhotoError, UsageError

_PICTURE_HELP = "The picture to write: .png, .jpg, .webp or .pdf."


def explain(
    photo: Annotated[Path, Argument(help="One photo.")],
    model: Annotated[
        str | None, Option(help="A model folder, a hub name or 'builtin'.", show_default=False)
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help=f"{_PICTURE_HELP} Default: NAME-explained.png, here."),
    ] = None,
    overwrite: shared.Overwrite = False,
    top: Annotated[int, Option(help="How many keywords.")] = 5,
    detailed: shared.Detailed = False,
    include: shared.Include = None,
    exclude: shared.Exclude = None,
    name: shared.Name = None,
    traditional: Annotated[bool, Option("--traditional", help="Traditional characters.")] = False,
    vocabulary: shared.Vocabulary = None,
    device: shared.Device = "auto",
    precision: shared.Precision = None,
) -> None:
    """Draw a photo's caption, its keywords, and where the model saw each."""
    from zhcap.captioning.describer import Describer
    from zhcap.captioning.options import CaptionOptions
    from zhcap.common.progress import log
    from zhcap.config import parse
    from zhcap.data.photos import read_thumbnail
    from zhcap.encoders.features import NamedPhoto
    from zhcap.visualize import figure, painting
    from zhcap.visualize.explaining import MAX_MAPS, Explainer

    if not 1 <= top <= MAX_MAPS:
        raise UsageError(f"one picture holds 1 to {MAX_MAPS} keywords; change --top")
    if photo.is_dir():
        raise UsageError(f"{photo} is a folder; name one photo in it")
    output = output or Path(f"{photo.stem}-explained.png")
    if output.exists() and photo.exists() and output.samefile(photo):
        raise UsageError(f"{output} is the photo itself; choose another name")
    painting.check_target(output, overwrite)
    words = {"include": include or [], "exclude": exclude or [], "name": name or []}
    options = parse(
        {"top": top, "detailed": detailed, "traditional": traditional, **words}, CaptionOptions
    )
    how: dict[str, Any] = {"device": device, "precision": precision, "vocabulary": vocabulary}
    captioner = zhcap.load(model, **how)
    explainer = Explainer(captioner)
    (features,) = explainer.extractor.stream([NamedPhoto(str(photo), photo)])
    if isinstance(features, PhotoError):
        raise PhotoError(f"{photo}: {features}")
    describer = Describer(captioner.models, options)
    (record,) = describer.records([(str(photo), features)], sources=[photo])
    explanation = explainer.explain(describer, record, features)
    if explanation.maps is None:
        log.info("No keyword maps: this model's encoder does not pool by averaging a feature map.")
    shown = read_thumbnail(photo, figure.PHOTO_SIDE)
    painting.save(figure.draw_explanation(shown, explanation), output)
    print(record.caption)
    log.info("Wrote %s", output)


def curves(
    runs: Annotated[list[Path], Argument(help="Run folders, or their curves.csv.")],
    output: Annotated[Path, Option("-o", "--output", help=_PICTURE_HELP)] = Path("curves.png"),
    overwrite: shared.Overwrite = False,
) -> None:
    """Draw the perplexity of runs after each epoch."""
    from zhcap.common.progress import log
    from zhcap.visualize import painting
    from zhcap.visualize.learning_curves import draw_curves, read_curves

    painting.check_target(output, overwrite)
    painting.save(draw_curves(read_curves(runs)), output)
    log.info("Wrote %s", output)


COMMANDS = explain, curves
