import io
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx
import pillow_heif
import pytest
import safetensors.torch
import torch
import torchvision
import transformers
from PIL import Image

from zhcap.common import hub
from zhcap.common.files import cache_dir
from zhcap.data.photos import read_pixels
from zhcap.encoders.cache import FeatureTable
from zhcap.encoders.extraction import photo_features
from zhcap.encoders.graphs import open_graph, prepared_graph
from zhcap.encoders.image import Encoder, TorchEncoder
from zhcap.encoders.text_tower import TextTower
from zhcap.errors import PhotoError
from zhcap.networks.backbones import load_body, resolve_encoder
from zhcap.specs import INCEPTION, SHIPPED, SIGLIP2


def pooled(encoder, photos):
    return np.array([features.pooled for features in encoder.encode(photos)], np.float32)


def cosine(a, b):
    return torch.cosine_similarity(torch.as_tensor(a).float(), torch.as_tensor(b).float()).numpy()


def encoded(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def test_inception_equals_torchvision_with_its_own_preprocessing(photos):
    network = torchvision.models.inception_v3(
        weights=None, transform_input=True, init_weights=False
    )
    checkpoint = hub.fetch(INCEPTION.source, ["*.safetensors"], INCEPTION.revision)
    assert not [
        k
        for k in network.load_state_dict(
            safetensors.torch.load_file(checkpoint / "model.safetensors"), strict=False
        ).missing_keys
        if "Aux" not in k
    ]
    network.fc = torch.nn.Identity()
    images = [
        Image.open(photo).convert("RGB").resize((299, 299), Image.BICUBIC) for photo in photos[:3]
    ]
    batch = torch.stack(list(map(torchvision.transforms.functional.to_tensor, images)))
    with torch.no_grad():
        expected = network.eval()(
            torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(batch)
        )
    assert cosine(pooled(Encoder(INCEPTION, "float32"), photos[:3]), expected).min() > 0.9999
    assert cosine(pooled(Encoder(INCEPTION), photos[:3]), expected).min() > 0.97
    on_torch = TorchEncoder(INCEPTION, "cpu", "float32")
    assert cosine(pooled(on_torch, photos[:1]), expected[:1]) > 0.9999


def test_both_siglip_towers_equal_transformers(photos):
    texts = ["雪地里的两只狗", "a red bus"]
    processor = transformers.AutoProcessor.from_pretrained(SIGLIP2.source)
    images = [Image.open(photo).convert("RGB") for photo in photos[:3]]
    batch = processor(
        text=texts, images=images, padding="max_length", max_length=64, return_tensors="pt"
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(SIGLIP2.source)(**batch)
    assert (
        cosine(pooled(Encoder(SIGLIP2, "float32"), photos[:3]), expected.image_embeds).min()
        > 0.9999
    )
    assert cosine(pooled(Encoder(SIGLIP2), photos[:3]), expected.image_embeds).min() > 0.98
    on_torch = TorchEncoder(SIGLIP2, "cpu", "float32")
    assert cosine(pooled(on_torch, photos[:1]), expected.image_embeds[:1]) > 0.9999
    with torch.no_grad():
        sentences = load_body(SIGLIP2, "text_model")(batch["input_ids"]).pooler_output
    assert cosine(sentences, expected.text_embeds).min() > 0.9999
    # The int8 graph's folded pooling head is exact, given that graph's own cells.
    embedding, cells = open_graph(SIGLIP2, "int8")(read_pixels(photos[0], 224)[None])
    with torch.no_grad():
        unfolded = on_torch._network.body.head(torch.from_numpy(cells).flatten(1, 2))
    assert np.allclose(embedding, unfolded, atol=1e-3)
    assert (
        cosine(
            np.array(list(TextTower().encode(["雪地里的两只狗。", "A red bus"]))),
            expected.text_embeds,
        ).min()
        > 0.97
    )


@pytest.mark.parametrize("name", SHIPPED)
def test_int8_ignores_neighbours_and_threads_and_cannot_saturate(photos, name, monkeypatch):
    together = pooled(Encoder(SHIPPED[name]), photos[:4])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert np.array_equal(together[2:3], pooled(Encoder(SHIPPED[name]), photos[2:3]))
    graph = onnx.load(prepared_graph(SHIPPED[name], "int8")).graph
    weights = [
        onnx.numpy_helper.to_array(t)
        for t in graph.initializer
        if t.data_type == onnx.TensorProto.INT8
    ]
    assert len(weights) > 70
    assert 2 * 255 * max(int(np.abs(weight).max()) for weight in weights) < 2**15


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "facebook/dinov2-small"])
def test_any_encoder_by_folder_runs_alike_on_both_runtimes(photos, name):
    shutil.copytree(hub.fetch(name, ["*.json", "*.safetensors"]), "encoder")
    spec = resolve_encoder("encoder")
    on_torch = TorchEncoder(spec, "cpu", "float32")
    on_torch.batch_size = 3
    assert cosine(pooled(Encoder(spec), photos[:2]), pooled(on_torch, photos[:2])).min() > 0.9999
    shutil.rmtree(cache_dir("encoders") / spec.fingerprint("float32", "image"))


def test_every_kind_of_file_gives_its_plain_copy(photos):
    pillow_heif.register_heif_opener()
    plain = Image.open(photos[0]).convert("RGB")
    grey, exif = plain.convert("L"), Image.Exif()
    exif[0x0112] = 6
    turned = plain.transpose(Image.ROTATE_90)
    cases = [
        (encoded(plain, kind, quality=95), plain)
        for kind in ("PNG", "WEBP", "TIFF", "BMP", "AVIF", "HEIF", "GIF")
    ]
    cases += [
        (encoded(turned, kind, exif=exif.tobytes(), quality=95), plain)
        for kind in ("JPEG", "PNG", "HEIF")
    ]
    cases += [
        (encoded(plain.convert("CMYK"), "JPEG", quality=95), plain),
        (encoded(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), "PNG"), grey),
        (encoded(Image.new("RGBA", (9, 9)), "PNG"), Image.new("RGB", (9, 9), "white")),
    ]
    for number, (content, expected) in enumerate(cases):
        assert (
            np.abs(read_pixels(content, 64).astype(int) - read_pixels(expected, 64)).mean() < 3
        ), number


def test_bad_photos_say_what_is_wrong():
    noise = Image.effect_noise((200, 200), 50)
    huge = bytearray(encoded(noise, "BMP"))
    huge[18:26] = (20_000).to_bytes(4, "little") * 2
    cases = {
        b"": "empty",
        b"hello": "not a JPEG",
        encoded(noise, "JPEG")[:3000]: "cut short",
        bytes(huge): "300 megapixels",
    }
    for content, message in cases.items():
        with pytest.raises(PhotoError, match=message):
            read_pixels(content, 64)


def test_the_cache_goes_by_content_and_extracts_nothing_twice(toy, monkeypatch):
    encoder, photo = Encoder(INCEPTION), toy / "images" / "000.png"
    first = photo_features(encoder, {"a": photo})[:]
    monkeypatch.setattr(encoder, "encode", None)
    assert np.array_equal(
        photo_features(encoder, {"b": Path(shutil.copy(photo, "b.png"))})[:], first
    )
    assert Encoder(INCEPTION, "float32").fingerprint != encoder.fingerprint


def key(number):
    return (number + 1).to_bytes(16, "little")


def fill(numbers):
    table = FeatureTable("shared")
    for number in numbers:
        table.add({key(number): np.full(700, number)})


def test_the_cache_survives_sharing_and_a_torn_record():
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        list(pool.map(fill, [range(150), range(50, 200)]))
    (file,) = cache_dir("features").glob("shared.v1")
    os.truncate(file, file.stat().st_size - 9)
    fill([n for n in range(200) if key(n) not in FeatureTable("shared")])
    rows = FeatureTable("shared").rows(list(map(key, range(200))))[:]
    assert np.array_equal(rows, np.arange(200)[:, None].repeat(700, 1))
