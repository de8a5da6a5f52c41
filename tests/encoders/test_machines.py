"""Caches, folders and machines that are not as a fresh install has them."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest
import transformers
from conftest import ROOT

import zhcap
from zhcap.common.cpu_quota import cpu_quota
from zhcap.common.files import cache_dir
from zhcap.encoders.cache import FeatureTable
from zhcap.encoders.devices import pick_device
from zhcap.encoders.image import Encoder, TorchEncoder
from zhcap.errors import ModelError, PhotoError
from zhcap.networks import devices
from zhcap.networks.backbones import resolve_encoder
from zhcap.specs import INCEPTION

CAT = ROOT / "docs" / "cat.jpg"


def test_damaged_weights_are_prepared_again_even_beside_a_file_of_their_name(monkeypatch):
    monkeypatch.setenv("ZHCAP_CACHE", "cache")
    Path("weights.bin").write_text("mine")
    (before,) = Encoder(INCEPTION, "float32").encode([CAT])
    (weights,) = Path("cache").rglob("weights.bin")
    status = weights.stat()
    with weights.open("r+b") as stream:
        stream.seek(status.st_size // 2)
        stream.write(bytes(1 << 20))
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    (after,) = Encoder(INCEPTION, "float32").encode([CAT])
    assert np.array_equal(before.pooled, after.pooled)
    assert Path("weights.bin").read_text() == "mine"
    shutil.rmtree("cache")


@pytest.mark.parametrize("damage", ["emptied", "header", "zeros"])
def test_a_damaged_feature_file_is_filled_again(damage):
    values = {bytes([number]) * 16: np.full(500, number) for number in range(1, 9)}
    FeatureTable(damage).add(values)
    (file,) = cache_dir("features").glob(f"{damage}.v?")
    content = file.read_bytes()
    start = 0 if damage == "header" else 2800
    file.write_bytes(
        b"" if damage == "emptied" else content[:start] + bytes(2000) + content[start + 2000 :]
    )
    table = FeatureTable(damage)
    table.add(values)
    assert np.array_equal(table.rows(list(values))[:], list(values.values()))


def test_an_encoder_that_transformers_5_saved_with_its_processor():
    tower = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.SiglipVisionConfig(**tower, num_attention_heads=1, image_size=32)
    transformers.SiglipVisionModel(config).save_pretrained("encoder")
    preprocessing = transformers.SiglipImageProcessor(size={"height": 32, "width": 32}).to_dict()
    Path("encoder/processor_config.json").write_text(json.dumps({"image_processor": preprocessing}))
    spec = resolve_encoder("encoder")
    assert (spec.size, spec.mean) == (32, (0.5, 0.5, 0.5))

    encoder = TorchEncoder(spec, "cpu", "float32")
    assert isinstance(next(encoder.encode([b""])), PhotoError)
    batches = []
    encoder._network.body.register_forward_hook(
        lambda _, __, output: batches.append(len(output.last_hidden_state))
    )
    failed, cat = encoder.encode([b"", CAT])
    assert (type(failed), cat.pooled.shape, batches) == (PhotoError, (8,), [1])


def test_a_mac_trains_on_its_gpu_and_captions_without_torch(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setattr(devices, "accelerators", lambda: ["mps"])
    assert (pick_device(), pick_device(training=True), pick_device("mps")) == ("cpu", "mps", "mps")


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("4:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
        ("", {}, None),
    ],
)
def test_a_containers_quota_is_found(group, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": group}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert cpu_quota(Path()) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU OpenMP")
def test_idle_threads_do_not_spin():
    """Both libraries read their settings once, as they are loaded."""
    code = "import sys, zhcap; assert 'numpy' not in sys.modules; import torch"
    untold = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=untold | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "GOMP_SPINCOUNT = '0'" in done.stderr


def test_a_failure_of_the_runtime_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(onnxruntime, "InferenceSession", Mock(side_effect=MemoryError("bad_alloc")))
    with pytest.raises(ModelError, match=r"cannot load .*bad_alloc"):
        zhcap.load("builtin")
