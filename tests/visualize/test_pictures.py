"""Explanations, curves and the font."""

import base64
import io
import json
import math
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
import uharfbuzz as hb
from conftest import QUICK
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageColor, ImageFont
from safetensors.numpy import load_file
from serving import CAT, builtin

import zhcap
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.cli import drawing
from zhcap.data.dataset import load_dataset
from zhcap.encoders.features import NamedPhoto
from zhcap.errors import ZhcapError
from zhcap.text.forms import sentence
from zhcap.text.scripts import to_traditional
from zhcap.text.vocabulary import POINTERS
from zhcap.visualize import painting
from zhcap.visualize.activation import ActivationMaps
from zhcap.visualize.explaining import Explainer
from zhcap.visualize.fonts import FONT, embedded_font_css, font
from zhcap.visualize.learning_curves import COLOURS, Curve, draw_curves, read_curves


def explain(captioner, photo, **options):
    explainer = Explainer(captioner)
    describer = Describer(captioner.models, CaptionOptions(**options))
    (features,) = explainer.extractor.stream([NamedPhoto("", photo)])
    return explainer.explain(describer, describer.records([("", features)])[0], features)


@pytest.fixture(scope="module")
def region_model(toy, tmp_path_factory):
    """Up-Down with the paper's convolutional keyword head, barely trained on a few photos."""
    folder = tmp_path_factory.mktemp("regions")
    rows = [f"{e.file},{e.captions[0]}" for e in load_dataset(toy).examples[:24:2]]
    (folder / "few.csv").write_text("\n".join(["image,caption", *rows]), "utf-8")
    changes = {"keywords.head": "conv", "keywords.folds": 0, "keywords.threshold": 1}
    changes |= {"keywords.train.epochs": 1, "regions.grid": 3, "decoder.width": 32}
    settings = QUICK | changes
    return zhcap.train(
        folder / "few.csv", arch="updown", out=folder / "run", settings=settings
    ).model


def test_the_builtin_models_maps_follow_the_thing():
    for row, column in [(0, 1), (1, 0)]:
        scene = Image.linear_gradient("L").convert("RGB").resize((448, 448))
        scene.paste(Image.open(CAT).resize((224, 224)), (224 * column, 224 * row))
        record, maps, _ = explain(builtin(), scene)
        cat = maps[["猫" in keyword.word for keyword in record.keywords].index(True)]
        assert cat.reshape(2, 7, 2, 7).mean((1, 3)).argmax() == 2 * row + column
        assert [place // 7 for place in divmod(cat.argmax(), 14)] == [row, column]

    # In the whole photo, the eyes are at about (170, 112) and (318, 135).
    explainer = Explainer(builtin())
    (seen,) = explainer.extractor.stream([NamedPhoto("", CAT)])
    (eyes,) = ActivationMaps(explainer.model).of(seen, [explainer.model.group_of["眼睛"]])
    grey = Image.new("RGB", Image.open(CAT).size)
    heat = np.asarray(painting.with_activation(grey, eyes))[:, :, 1]
    y, x = divmod(heat.argmax(), grey.width)
    assert min(math.dist((x, y), eye) for eye in [(170, 112), (318, 135)]) < 35


@pytest.mark.parametrize("name", ["toy_model", "region_model"])
def test_a_maps_mean_is_its_keywords_logit(name, request, toy):
    folder = Path(request.getfixturevalue(name))
    captioner = zhcap.load(folder)
    record, maps, _ = explain(captioner, toy / "images" / "000.png", top=20)
    logits = maps.mean((1, 2))
    if name == "region_model":  # These maps leave out the bias, which is the same in every cell.
        rows = [captioner.models[0].manifest.keywords.index(k.word) for k in record.keywords]
        logits += load_file(folder / "weights.safetensors")["predictor.classify.bias"][rows]
    expected = [keyword.probability for keyword in record.keywords]
    assert 1 / (1 + np.exp(-logits)) == pytest.approx(expected, abs=0.01)
    assert maps.std((1, 2)).min() > 0


def test_a_conv_head_of_format_2_gives_the_same_maps(region_model):
    folder = Path(shutil.copytree(region_model, "earlier"))
    graph = onnx.load(folder / "keywords.onnx", load_external_data=False)
    del graph.graph.output[1]
    (folder / "keywords.onnx").write_bytes(graph.SerializeToString())
    manifest = json.loads((folder / "model.json").read_bytes()) | {"format": 2}
    manifest["checksums"]["keywords.onnx"] = zlib.crc32(graph.SerializeToString())
    (folder / "model.json").write_text(json.dumps(manifest))
    earlier, today = (explain(zhcap.load(model), CAT).maps for model in (folder, region_model))
    assert earlier == pytest.approx(today, abs=1e-5)


def test_each_word_gets_the_attention_that_chose_it(region_model, monkeypatch):
    captioner, during_search = zhcap.load(region_model), []
    record, _, (words, boxes, weights) = explain(captioner, CAT, beam_size=1)
    assert sentence(words) == record.caption
    assert boxes[1] == pytest.approx([1 / 3, 0, 2 / 3, 1 / 3], abs=0.001)

    def spy(*arguments, advance=captioner.models[0]._advance):
        scores, state = advance(*arguments)
        during_search.append(state[-1][0])
        return scores, state

    monkeypatch.setattr(captioner.models[0], "_advance", spy)
    captioner.caption(CAT, beam_size=1)
    assert np.array_equal(weights, during_search[: len(words)])
    assert not np.array_equal(weights[0], weights[1])


def test_explain_writes_a_picture_and_overwrites_nothing(region_model, capsys):
    drawing.explain(CAT, region_model, include=["河马"])
    assert "河马" in capsys.readouterr().out
    picture = Path("cat-explained.png").read_bytes()
    assert Image.open(io.BytesIO(picture)).height > 900  # With the tiles of the words.

    shutil.copy(CAT, "cat.jpg")
    Path("notes.jpg").write_text("words")
    for arguments, cause in [
        ({}, "already exists"),
        ({"output": Path("./cat.jpg"), "overwrite": True}, "the photo itself"),
        ({"output": Path("cat.svg")}, ".png"),
        ({"top": 21}, "--top"),
        ({"photo": Path("notes.jpg")}, "not a JPEG"),
    ]:
        with pytest.raises(ZhcapError, match=cause):
            drawing.explain(**{"photo": Path("cat.jpg"), "model": region_model} | arguments)
    assert Path("cat-explained.png").read_bytes() == picture
    assert Path("cat.jpg").read_bytes() == CAT.read_bytes()


def test_curves_show_what_training_recorded(toy_model):
    (curve,) = read_curves([toy_model])
    last = (toy_model / "curves.csv").read_text().split()[-1].split(",")
    assert curve.validation[-1] == pytest.approx((int(last[1]), float(last[-1])))

    Path("更差").mkdir()
    rows = [f"captioner,{epoch},0,3,{loss}" for epoch, loss in enumerate([5, "nan", 4], 1)]
    Path("更差/curves.csv").write_text("\n".join(["stage,epoch,step,train_loss,val_loss", *rows]))
    drawing.curves([toy_model, Path("更差")])
    plot = np.asarray(Image.open("curves.png"))[:, :740]  # Without the legend.
    better, worse = (np.nonzero((plot == ImageColor.getrgb(c)).all(2))[0] for c in COLOURS[:2])
    assert better.mean() > worse.mean()  # Lower on the page.


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no perplexity"),
        ("stage,epoch,step,train_loss,val_loss\nmatcher,1,9,2,3", "no perplexity"),
        ("stage,epoch,step,train_loss,val_loss\ncaptioner,1", "not a curves.csv"),
        ("image,caption\na.jpg,猫", "not a curves.csv"),
    ],
)
def test_other_files_are_no_curves(content, cause):
    Path("curves.csv").write_text(content, "utf-8")
    with pytest.raises(ZhcapError, match=cause):
        read_curves([Path()])


@settings(max_examples=15)
@given(st.dictionaries(st.integers(1, 10_000), st.floats(1, 1e20), min_size=1))
def test_any_curve_is_drawn(points):
    picture = draw_curves([Curve("run", [], sorted(points.items()))])
    assert (np.asarray(picture)[:, :740] == ImageColor.getrgb(COLOURS[0])).all(2).any()


def test_the_font_has_every_character_that_the_builtin_model_writes():
    model = builtin().models[0]
    text = "".join({*model.manifest.vocabulary.words, *model.group_of}.difference(POINTERS))
    drawn = set(map(chr, hb.Face(FONT.read_bytes()).unicodes))
    assert set(text + to_traditional(text)) - drawn == {"䴉"}  # Traditional 鹮 is not in GBK.


def test_an_embedded_font_holds_its_text_and_little_else():
    css = embedded_font_css("一只貓")
    cut = ImageFont.truetype(io.BytesIO(base64.b64decode(re.search(r"base64,(.*)\)", css)[1])), 40)
    assert bytes(cut.getmask("貓")) == bytes(font(40).getmask("貓"))
    assert bytes(cut.getmask("狗")) != bytes(font(40).getmask("狗"))
    assert len(css) < 10_000
