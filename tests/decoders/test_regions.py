"""Region sources, region captioners and self-critical training, from files to captions."""

import base64
import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import ROOT

import zhcap
from zhcap.captioning.inputs import gather
from zhcap.config import Recipe, RegionSettings, parse
from zhcap.data.dataset import load_dataset
from zhcap.data.photos import read_pixels
from zhcap.decoders import DECODERS
from zhcap.decoders.base import Inputs, Sizes
from zhcap.encoders.features import stack
from zhcap.encoders.imported_regions import ImportedRegions
from zhcap.encoders.regions import detected_boxes
from zhcap.errors import DataError, PhotoError, UsageError
from zhcap.networks.backbones import ImageNetwork, resolve_detector
from zhcap.text.tokenizers import get_tokenizer
from zhcap.training.corpus import load_corpus
from zhcap.training.self_critical import Reward

ARCHS = [arch for arch, kind in DECODERS.items() if kind.reads_regions]
SMALL = {
    "regions.grid": 2,
    "decoder.width": 32,
    "decoder.hidden": 48,
    "decoder.embedding": 32,
    "decoder.dropout": 0,
    "train.epochs": 6,
    "train.learning_rate": 0.015,
    "keywords.train.epochs": 1,
}
SHALLOW = {"mled": {"decoder.levels": 2}, "updown": {}}
GUESSING = 250  # CIDEr on the toy set, for a model that cannot see.
FEATURES, BOXES = (
    np.float32([[1, 2, 3], [4, 5, 6]]),
    np.float32([[0, 0, 100, 50], [50, 25, 200, 100]]),
)
IMPORTED = [[1, 2, 3, 0, 0, 0.5, 0.5], [4, 5, 6, 0.25, 0.25, 1, 1], [0] * 7]


@pytest.fixture(scope="module")
def models(toy, tmp_path_factory):
    runs = tmp_path_factory.mktemp("regions")

    def model(arch):
        settings = SMALL | SHALLOW.get(arch, {"decoder.layers": 1})
        return zhcap.train(toy, arch=arch, out=runs / arch, resume=True, settings=settings).model

    return model


@pytest.mark.parametrize("arch", ARCHS)
def test_it_learns_the_toy_set_and_exports_what_it_learnt(arch, toy, models):
    captioner = zhcap.load(models(arch))
    assert zhcap.evaluate(captioner).cider > 1.6 * GUESSING

    (model,), examples = captioner.models, load_dataset(toy).split("test")[:2]
    encoded = model.encode(
        stack(list(captioner.extractor.stream(gather(e.file for e in examples))))
    )
    manifest, kind = model.manifest, DECODERS[arch]
    sizes = Sizes(2048, len(manifest.keywords), len(manifest.vocabulary.words), 2048, nested=False)
    decoder = kind(parse(manifest.decoder, kind.settings_type), sizes).eval()
    stored = safetensors.torch.load_file(Path(models(arch), "weights.safetensors"))
    decoder.load_state_dict({k[8:]: v for k, v in stored.items() if k.startswith("decoder.")})
    memory = decoder.encode(
        Inputs(*map(torch.tensor, (encoded.pooled, encoded.keywords, encoded.regions)))
    )
    expected = decoder.step(torch.tensor([2, 3]), memory, decoder.begin(memory))[0].log_softmax(1)
    step, *begun = model.start(encoded)
    assert step(np.array([2, 3]), *begun)[0] == pytest.approx(expected.detach().numpy(), abs=2e-3)


@pytest.mark.parametrize("ensemble", ["average", "best"])
def test_an_ensemble_mixes_architectures_on_raw_photos(toy, toy_model, models, ensemble):
    examples = load_dataset(toy).split("test")[:8]
    mixed = zhcap.load([toy_model, models("updown"), models("mled")])
    captions = mixed.caption([example.file for example in examples], ensemble=ensemble)
    assert np.mean([c.caption in e.captions for c, e in zip(captions, examples, strict=True)]) > 0.7


def test_a_real_detector_finds_the_cat():
    spec = resolve_detector(RegionSettings().detector, 256)
    pixels = read_pixels(ROOT / "docs" / "cat.jpg", spec.size)
    with torch.no_grad():
        detections = ImageNetwork(spec)(torch.tensor(pixels[None]))[1][0].numpy()
    whole, (left, top, right, bottom), *others = detected_boxes(detections, RegionSettings())
    assert detections[:, 4].max() > 0.9
    assert whole.tolist() == [0, 0, 1, 1]
    assert left < 0.3 < 0.7 < right and top < 0.3 < 0.7 < bottom
    assert len(others) == 8


def tsv_row(name, features=FEATURES, boxes=BOXES):
    encoded = (base64.b64encode(part.tobytes()).decode() for part in (boxes, features))
    return "\t".join([name, "200", "100", str(len(boxes)), *encoded]) + "\r\n"


def test_imported_features_in_each_shape():
    Path("f").mkdir()
    Path("f/all.tsv").write_text("\ufeff" + tsv_row("a") + "\n" + tsv_row("42"), "utf-8")
    Path("f/resaved.tsv").write_text('"' + tsv_row("e").strip().replace("\t", '";"') + '"')
    np.savez("f/b.npz", x=FEATURES, bbox=BOXES, image_w=200, image_h=100)
    np.savez("f/c.jpg.npz", features=FEATURES, boxes=BOXES / [200, 100, 200, 100])
    source = ImportedRegions(Path("f"), most=3)
    for name in ("photos/A.JPG", "b.png", "c.jpg", "e", "COCO_val2014_000000000042.jpg"):
        assert source.read(name).tolist() == IMPORTED
    with pytest.raises(PhotoError, match="no features"):
        source.read("d.jpg")


def test_unusable_features_are_named():
    Path("cut.tsv").write_text(tsv_row("a")[:-9] + "\n" + tsv_row("b", FEATURES * np.nan))
    for name in "ab":
        with pytest.raises(PhotoError, match="damaged"):
            ImportedRegions(Path("cut.tsv"), 3).read(name)
    with pytest.raises(DataError, match="no bottom-up features"):
        ImportedRegions(Path("absent"), 3)


def test_imported_features_train_with_no_photos(toy):
    examples, random = load_dataset(toy).examples, np.random.default_rng(0)
    letters = sorted({letter for example in examples for letter in example.captions[0]})
    with open("f.tsv", "w") as features, open("c.csv", "w", encoding="utf-8") as captions:
        for example in examples:
            count = random.integers(1, 6)
            said = np.float32([[letter in example.captions[0] for letter in letters]] * count)
            features.write(tsv_row(Path(example.name).stem, said, np.resize(BOXES, (count, 4))))
            csv.writer(captions).writerows((example.name, text) for text in example.captions)
    settings = SMALL | {"regions.source": "imported", "regions.path": "f.tsv", "decoder.layers": 1}
    run = zhcap.train("c.csv", arch="sparse-geometry", settings=settings)
    assert zhcap.evaluate(run.model).cider > 1.6 * GUESSING


def test_the_reward_is_the_scorers_cider_with_an_ending(toy):
    corpus = load_corpus(Recipe(data=str(toy)), None)
    tokenizer, items = get_tokenizer("jieba"), corpus.train
    captions = [corpus.tokens[item][:1] for item in np.roll(items, 1)]

    def ended(text):
        return " ".join([*tokenizer.split(text, punctuation=False), "end"])

    expected = zhcap.score(
        {
            str(i): ended(corpus.photos[j].captions[0])
            for i, j in zip(items, np.roll(items, 1), strict=True)
        },
        {str(i): list(map(ended, corpus.photos[i].captions)) for i in items},
        tokenizer="none",
    )
    assert 100 * Reward(corpus, tokenizer)(items, captions).mean() == pytest.approx(expected.cider)


@pytest.mark.parametrize(("arch", "baseline"), [("cnic", "greedy"), ("updown", "others")])
def test_self_critical_training_keeps_whole_sentences(toy, toy_model, models, arch, baseline):
    start = toy_model if arch == "cnic" else models(arch)
    settings = {"train.epochs": 2, "keywords.folds": 0, "scst.baseline": baseline}
    settings["train.learning_rate"] = 2e-3
    model = zhcap.train(init=start, scst=True, settings=settings).model
    # The toy set leaves little to gain; test_self_critical.py shows the reward rising.
    before, after = (zhcap.evaluate(each, "val").cider for each in (start, model))
    assert after > 0.98 * before
    endings = {text[-2] for example in load_dataset(toy).examples for text in example.captions}
    photos = [example.file for example in load_dataset(toy).split("test")[:8]]
    assert {each.caption[-2] for each in zhcap.load(model).caption(photos)} <= endings


def test_rewards_that_are_all_zero_stop_the_run(toy, toy_model):
    shutil.copy(load_dataset(toy).examples[0].file, "a.png")
    for number in range(30):
        shutil.copy("a.png", f"{number}.png")
    Path("same.csv").write_text("".join(f"{n}.png,一个圆形\n" for n in range(30)), "utf-8")
    with pytest.raises(DataError, match="reward is zero"):
        zhcap.train("same.csv", init=toy_model, scst=True, settings={"keywords.folds": 0})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scst": True}, "--init"),
        ({"settings": {"regions.grid": 3}}, "reads no regions"),
        ({"arch": "mled", "settings": {"decoder.width": 40}}, "multiple of 32"),
        ({"arch": "mled", "settings": {"regions.source": "imported"}}, "regions.path"),
        ({"arch": "matcher", "fusion": "hc"}, "no decoder"),
    ],
)
def test_settings_that_do_not_fit_are_refused(toy, changes, message):
    with pytest.raises(UsageError, match=message):
        zhcap.train(toy, **changes)
