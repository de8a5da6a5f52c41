"""The Chinese font that ships in the package, so that no picture depends on the machine's."""

import base64
from collections.abc import Iterable

import uharfbuzz as hb
from PIL import ImageFont

from zhcap.common.files import ASSETS

FONT = ASSETS / "font" / "NotoSansSC-GBK.otf"
_LICENCE_NAMES = (13, 14)  # The entries of a font's name table that give its terms.


def font(size: float) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT, size, layout_engine=ImageFont.Layout.BASIC)


def embedded_font_css(text: str) -> str:
    """An @font-face rule for the family "zhcap", holding only the characters of `text`."""
    cut = subset(hb.Face(hb.Blob.from_file_path(FONT)), map(ord, set(text)))
    source = f"data:font/otf;base64,{base64.b64encode(cut).decode()}"
    return f'@font-face {{ font-family: "zhcap"; src: url({source}); }}'


def subset(face: hb.Face, code_points: Iterable[int]) -> bytes:
    wanted = hb.SubsetInput()
    wanted.unicode_set.update({ord(" "), *code_points})  # A browser refuses an empty font.
    wanted.name_id_set.update(_LICENCE_NAMES)
    wanted.layout_feature_tag_set.clear()  # Or each character brings its regional variants.
    wanted.flags = hb.SubsetFlags.NO_HINTING | hb.SubsetFlags.NOTDEF_OUTLINE
    return hb.subset(face, wanted).blob.data
