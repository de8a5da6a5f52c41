"""Cut the font that ships in the package from Noto Sans CJK (Debian's fonts-noto-cjk).

    python tools/make_font.py /usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc

It keeps GBK, which holds both Simplified and Traditional characters, and accented Latin letters.
"""

import sys

import uharfbuzz as hb

from zhcap.visualize.fonts import FONT, subset

SIMPLIFIED_CHINESE = 2  # Its place in the collection.
LATIN_AND_PUNCTUATION = [*range(0xA0, 0x250), *range(0x2010, 0x2027), ord("−")]


def main(collection: str) -> None:
    gbk = [code for code in range(0x10000) if chr(code).encode("gbk", "ignore")]
    face = hb.Face(hb.Blob.from_file_path(collection), SIMPLIFIED_CHINESE)
    FONT.write_bytes(subset(face, gbk + LATIN_AND_PUNCTUATION))


if __name__ == "__main__":
    main(sys.argv[1])
