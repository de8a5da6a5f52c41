import io
import random
import zipfile
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from zhcap.captioning.inputs import gather
from zhcap.data.photos import is_blank, read_pixels
from zhcap.errors import PhotoError

CAT = Image.open(ROOT / "docs" / "cat.jpg").resize((160, 120))
VIDEO = b"\0\0\0\x18ftypmp42" + random.Random(0).randbytes(5000)
JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 2}]


def encoded(image, kind, **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def same_pixels(first, second):
    return np.array_equal(read_pixels(first, 120), read_pixels(second, 120))


@pytest.mark.parametrize("options", JPEG_KINDS)
@pytest.mark.parametrize("trailer", [b"", b"\xff", VIDEO], ids=["nothing", "half", "video"])
def test_a_jpeg_needs_no_end_marker(options, trailer):
    whole = encoded(CAT, "JPEG", **options)
    assert same_pixels(whole[:-2] + trailer, whole)


@pytest.mark.parametrize("options", JPEG_KINDS)
@given(share=st.floats(0.01, 0.995))
def test_a_jpeg_that_has_lost_part_of_its_picture_stays_an_error(options, share):
    whole = encoded(CAT, "JPEG", **options)
    # Also just before the last scan, and the last restart, where no code is left half read.
    for end in {int(share * len(whole)), whole.rfind(b"\xff\xda"), whole.rfind(b"\xff\xd3")} - {-1}:
        with pytest.raises(PhotoError):
            read_pixels(whole[:end], 120)


def test_a_pngs_large_or_damaged_metadata_is_passed_over():
    exif, notes = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112] = 3
    plain = encoded(CAT, "PNG", exif=exif)
    notes.add_text("Comment", "note")
    damaged = encoded(CAT, "PNG", exif=exif, pnginfo=notes).replace(b"note", b"nope", 1)
    notes.add_text("workflow", "x" * 3_000_000, zip=True)
    large = encoded(CAT, "PNG", exif=exif, pnginfo=notes)
    for content in (damaged, large, encoded(CAT, "PNG", exif=exif, icc_profile=bytes(3_000_000))):
        assert same_pixels(content, plain)
    with pytest.raises(PhotoError, match="cut short"):
        read_pixels(damaged[:-3000], 120)


def test_a_zipped_live_photo_is_its_still_and_other_archives_are_no_photos():
    still = encoded(CAT, "JPEG")
    Path("a.livp").write_bytes(zipped({"IMG_1.JPG.jpeg": still, "IMG_1.mov": VIDEO}))
    Path("b.docx").write_bytes(zipped({"word/media/1.jpeg": still, "word/document.xml": ""}))
    (found,) = gather(".")
    assert found.name == "a.livp" and same_pixels(found.photo, still)


def test_a_starry_sky_is_not_blank():
    sky = Image.new("RGB", (3000, 2000), (8, 8, 12))
    content = encoded(sky, "JPEG")
    assert is_blank(content, read_pixels(content, 224))
    for star in range(1, 20):
        sky.putpixel((150 * star, 97 * star), (255, 255, 255))
    content = encoded(sky, "JPEG")
    assert np.ptp(read_pixels(content, 224)[..., 0]) <= 4
    assert not is_blank(content, read_pixels(content, 224))


def test_a_heics_small_thumbnail_is_not_taken_for_it():
    pillow_heif.from_pillow(CAT).save(plain := io.BytesIO())
    photo = pillow_heif.from_pillow(CAT)
    photo.info["thumbnails"] = [64]
    photo.save(with_thumbnail := io.BytesIO())
    assert pillow_heif.open_heif(with_thumbnail).info["thumbnails"] == [64]
    assert same_pixels(with_thumbnail.getvalue(), plain.getvalue())
