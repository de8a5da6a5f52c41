"""Pictures with writing in them."""

from PIL import Image, ImageDraw, ImageFont

from zhcap.common.files import ASSETS


def written(size, *lines, paper="white", ink="black"):
    """Each line is its text, its height in pixels, and where its centre is."""
    picture = Image.new("RGB", size, paper)
    for text, height, centre in lines:
        font = ImageFont.truetype(ASSETS / "font" / "NotoSansSC-GBK.otf", height)
        ImageDraw.Draw(picture).text(centre, text, ink, font, "mm")
    return picture


def shop_sign():
    lines = ("兰州拉面", 90, (240, 120)), ("订餐电话13800138000", 22, (240, 220))
    return written((480, 300), *lines, paper="darkgreen", ink="white")
