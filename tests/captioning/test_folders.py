import csv
import io
import json
import os
import pty
import shutil
import struct
import subprocess
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from conftest import ROOT, command
from hypothesis import example, given
from hypothesis import strategies as st
from in_process import call
from PIL import Image, ImageOps

from zhcap.captioning.inputs import gather
from zhcap.captioning.writers import write_table
from zhcap.data.photos import read_pixels
from zhcap.errors import PhotoError
from zhcap.text.scripts import to_traditional

pillow_heif.register_heif_opener()
CAT = ROOT / "docs" / "cat.jpg"
PLAIN = Image.open(CAT).resize((96, 64))
KINDS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "HEIF", "AVIF"]


def encoded(image, kind, **options):
    lossy = {"quality": 95} if kind != "TIFF" else {}
    image.save(stream := io.BytesIO(), kind, **lossy, **options)
    return stream.getvalue()


def distance(content, plain):
    return np.abs(read_pixels(content, 48).astype(int) - read_pixels(plain, 48)).mean()


def test_every_lossless_form_gets_the_record_of_its_plain_copy(toy_model):
    grey, palette, clear = PLAIN.convert("L"), PLAIN.quantize(64), PLAIN.convert("RGBA")
    deep = np.asarray(grey).astype(np.uint16) * 257
    clear.paste((0, 0, 0, 0), (0, 0, 40, 64))
    on_white = PLAIN.copy()
    on_white.paste("white", (0, 0, 40, 64))
    pairs = {
        "小 猫.JPG": (encoded(PLAIN, "WEBP", lossless=True), PLAIN),
        "no extension": (encoded(PLAIN, "BMP"), PLAIN),
        "cmyk.Tif": (encoded(PLAIN.convert("CMYK"), "TIFF", compression="tiff_lzw"), PLAIN),
        "grey.png": (encoded(grey.convert("LA"), "PNG"), grey),
        "deep.png": (encoded(Image.fromarray(deep), "PNG"), grey),
        "deep.tiff": (encoded(Image.fromarray(deep.astype(">u2")), "TIFF"), grey),
        "moving.gif": (encoded(palette, "GIF", save_all=True, append_images=[grey]), palette),
        "clear.heic": (encoded(clear, "PNG"), on_white),
    }
    for folder in ("odd", "plain"):
        Path(folder).mkdir()
    for name, (content, plain) in pairs.items():
        Path("odd", name).write_bytes(content)
        plain.convert("RGB").save(Path("plain", name), "PNG")
    done = call("caption", "odd", "plain", "--model", toy_model, "--format=jsonl")
    lines = done.stdout.replace('"odd/', '"plain/').splitlines()
    assert lines[: len(pairs)] == lines[len(pairs) :]
    assert len({json.loads(line)["score"] for line in lines}) > 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_every_exif_orientation_is_undone_once(kind):
    for orientation in range(1, 9):
        tagged = PLAIN.copy()
        tagged.getexif()[0x0112] = orientation
        content = encoded(PLAIN, kind, exif=tagged.getexif().tobytes())
        assert distance(content, ImageOps.exif_transpose(tagged)) < 3, orientation


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_malformed_exif_does_not_cost_the_photo(kind):
    upside_down = struct.pack("<HHII", 0x0112, 3, 1, 3)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + upside_down + resolution_as_text + bytes(4)
    assert distance(encoded(PLAIN.rotate(180), kind, exif=exif), PLAIN) < 3
    assert distance(encoded(PLAIN, kind, exif=b"Exif\0\0no tags in here"), PLAIN) < 3


def test_cmyk_follows_its_colour_profile():
    """In this profile every ink prints neutral black, where the formula makes cyan."""
    ramp = bytes(range(256))
    corners = b"".join(bytes([0 if any(i) else 255, 128, 128]) for i in product([0, 1], repeat=4))
    matrix = struct.pack(">9i", *(np.eye(3, dtype=int) << 16).flat)
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + matrix + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert read_pixels(encoded(cyan, "JPEG", icc_profile=profile), 4).max() < 10
    assert distance(encoded(cyan, "JPEG", icc_profile=b"damaged"), cyan) < 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_file_of_any_kind_says_so(kind):
    content = encoded(PLAIN, kind)
    for share in (0.5, 0.9):
        with pytest.raises(PhotoError, match="cut short"):
            read_pixels(content[: int(share * len(content))], 48)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_200_megapixel_photo_is_read_and_a_larger_one_refused_by_its_header():
    phone = Image.new("L", (16320, 12240))
    phone.paste(255, (0, 0, 8160, 12240))
    content = encoded(phone, "JPEG")
    assert distance(content, phone.resize((96, 96), Image.Resampling.NEAREST)) < 3
    size = struct.pack(">HH", 12240, 16320)
    Path("vast").write_bytes(content[:2000].replace(size, struct.pack(">HH", 17400, 17400), 1))
    (found,) = gather(".")
    with pytest.raises(PhotoError, match="more than 300 megapixels"):
        read_pixels(found.photo, 48)


def test_what_is_no_photo_is_skipped_in_a_folder_and_in_a_shell_glob(toy_model):
    for name in ("b/2.jpg", "b/1.jpg", "z.jpg", "._z.jpg", ".cache/1.jpg", "@eaDir/1.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(CAT, name)
    for name in ("z.MOV", "z.AAE", "z.jpg.xmp", "Thumbs.db"):
        Path(name).write_bytes(b"something else")
    Path("z.DNG").write_bytes(encoded(PLAIN, "TIFF"))
    Path("b/loop").symlink_to("..")
    os.mkfifo("b/pipe.jpg")
    for paths, expected in (["."], "z.jpg b/1.jpg b/2.jpg"), (Path().glob("z.*"), "z.jpg"):
        done = call("caption", *paths, "--model", toy_model)
        assert [line.split("\t")[0] for line in done.stdout.splitlines()] == expected.split()
        assert "Skipped 2 files" in done.stderr


def test_a_folder_that_cannot_be_listed_is_reported(monkeypatch):
    Path("closed").mkdir()
    scandir = os.scandir

    def refusing(path):  # Permissions would not stop the root user.
        if Path(path).name == "closed":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert [Path(photo.name).name for photo in gather(".")] == ["closed"]


@given(st.text('=+-@＝ \t\r\n,;"a狗', max_size=8))
@example("a\r=1")
def test_no_text_becomes_a_formula_or_another_cell(text):
    with io.TextIOWrapper(content := io.BytesIO(), "utf-8", newline="") as stream:
        write_table([{"image": text, "score": -1.5}], stream)
        written = content.getvalue().decode("utf-8-sig")
    _, (cell, score) = csv.reader(io.StringIO(written, newline=""))
    assert (cell.removeprefix("'"), score) == (text, "-1.5")
    assert not cell.lstrip().startswith(tuple("=+-@＝"))


def test_traditional_output_takes_traditional_words_too():
    def record(*flags):
        return json.loads(call("caption", CAT, "--format=jsonl", "--n-best=2", *flags).stdout)

    simplified = record("--include=沙发", "--exclude=一只")
    found = record("--traditional", "--include=沙發", "--exclude=一隻")
    assert "沙發" in found["caption"] and "貓" in found["keywords"][0]["word"]
    assert found["alternatives"] == [
        each | {"caption": to_traditional(each["caption"])} for each in simplified["alternatives"]
    ]


def test_a_gbk_terminal_gets_gbk_and_a_progress_bar(toy_model):
    for name in ("小猫.jpg", "😀.jpg"):
        shutil.copy(CAT, name)
    screen, terminal = pty.openpty()
    environment = os.environ | {"PYTHONIOENCODING": "gbk", "TERM": "xterm"}
    arguments, shown = command("caption", ".", "--model", toy_model), b""
    with subprocess.Popen(arguments, stdout=terminal, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with suppress(OSError), open(screen, "rb", buffering=0) as reader:
            while block := reader.read(4096):
                shown += block
    assert process.returncode == 0
    sentence = call(*arguments[3:]).stdout.split()[1]
    assert all(part in shown.decode("gbk") for part in ("小猫.jpg", r"\U0001f600", sentence, "2/2"))
