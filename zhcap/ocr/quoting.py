"""The one phrase of a picture that a caption may repeat.

Captions, keywords and sidecars get published, so every doubt ends in quoting nothing.
"""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from zhcap.ocr.reader import Line
from zhcap.text.forms import HAN, normalize
from zhcap.text.scripts import to_simplified

_SURE = 0.95  # The recogniser's confidence.
_LEAST_SIZE = 0.055
_CROWD = 5  # Among so many lines, a heading has to stand out from the body text,
_STANDS_OUT = 1.45  # by this many times the usual size.
_MOST_CHARACTERS, _MOST_LETTERS, _MOST_WORDS = 12, 24, 4
_MARGIN, _WATERMARK_SIZE = 0.13, 0.09
_PHRASE = re.compile(r"[^\W_]+(?:[ ·&'!,、-]{1,3}[^\W_]+)*")
# A year may be quoted. Any other number of three digits may be a code, as may letters with digits.
_NUMBER = re.compile(r"(?:\d\D{0,2}){3}|[a-z]\d|\d[a-z]|[零〇一二三四五六七八九]{4}", re.I)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?=年)")
_PRIVATE = re.compile(
    "密码|口令|密钥|私钥|助记词|验证码|校验码|取件码|身份证|身份号|公民身份|护照|卡号|账号|帐号|姓名|住址"
    r"|pass ?(?:word|code|phrase|port)|\b(?:pwd|pin|cvv|token|secret|wi-?fi|wlan|key)\b"
    r"|verification|recovery|seed phrase",
    re.I | re.ASCII,
)
_WATERMARK = re.compile(
    r"[©®@]|摄影$|摄于|拍摄|版权|水印|图库|素材|图虫|昵图|摄图|千图|包图|汇图|视觉中国|东方ic|全景网"
    r"|小红书|抖音|快手|微博|知乎|公众号|百家号|头条号|搜狐号|网易号|大众点评|马蜂窝|下厨房|美图|相机$"
    r"|copyright|photo|foto|stock|getty|alamy|dreamstime|shot on|camera$|watermark",
    re.I,
)


def by_prominence(lines: Sequence[Line]) -> list[Line]:
    """Headings by size, and then the body text in reading order. Watermarks come last."""
    usual = _usual_size(lines)

    def rank(line: Line) -> tuple[bool, float]:
        return _is_watermark(line), -line.size if line.size > 1.25 * usual else 0

    return sorted(lines, key=rank)


def quotable(lines: Sequence[Line]) -> Line | None:
    """The most prominent line, in Simplified characters, if it is safe and worth repeating."""
    lines = [line._replace(text=to_simplified(normalize(line.text))) for line in lines]
    if any(_PRIVATE.search(line.text) for line in lines):
        return None
    repeats = Counter(line.text for line in lines)  # A tiled watermark, or a list's buttons.
    own = [line for line in lines if not _is_watermark(line) and repeats[line.text] < 3]
    if not own:
        return None
    largest = max(line.size for line in own)
    usual = _usual_size(lines)
    if usual and sum(line.size > 0.8 * largest for line in own) > 1:  # A page of many headings.
        return None
    least = max(_LEAST_SIZE, _STANDS_OUT * usual, 0.85 * largest)
    fit = [line for line in own if line.size >= least and _is_phrase(line.text)]
    # A sign in two languages is quoted in Chinese.
    best = max(fit, key=lambda line: (bool(HAN.search(line.text)), line.size), default=None)
    if best is None or best.confidence < _SURE or _runs_on(best, own):
        return None
    return best._replace(text=best.text.rstrip("!。"))


def _usual_size(lines: Sequence[Line]) -> float:
    """That of the body text, or 0 where the lines are too few to have any."""
    return median(line.size for line in lines) if len(lines) >= _CROWD else 0


def _is_phrase(text: str) -> bool:
    text = text.rstrip("!。")
    if not _PHRASE.fullmatch(text) or _NUMBER.search(_YEAR.sub("", text)):
        return False
    if HAN.search(text):
        return len(HAN.findall(text)) > 1 and len(text) <= _MOST_CHARACTERS
    letters = sum(map(str.isalpha, text))
    is_shaped = all(word.isupper() or word.istitle() or len(word) < 4 for word in text.split())
    return is_shaped and 3 <= letters <= _MOST_LETTERS and len(text.split()) <= _MOST_WORDS


def _runs_on(line: Line, lines: Sequence[Line]) -> bool:
    """Whether it is one line of a paragraph: two more like it follow or precede it closely."""
    left, top, right, bottom = line.box
    across, down = 0.0, 3.5 * (bottom - top)
    if len(line.text) > 2 and bottom - top > 1.5 * (right - left):  # Written in columns.
        across, down = 3.5 * (right - left), 0
    near = [
        other
        for other in lines
        if 0.8 < other.size / line.size < 1.25
        and other.box[0] < right + across
        and other.box[2] > left - across
        and other.box[1] < bottom + down
        and other.box[3] > top - down
    ]
    return len(near) > 2


def _is_watermark(line: Line) -> bool:
    """By what it says, or by being small and at the bottom or in a top corner."""
    left, top, right, bottom = line.box
    in_corner = bottom < _MARGIN and (left < _MARGIN or right > 1 - _MARGIN)
    is_aside = line.size < _WATERMARK_SIZE and (in_corner or top > 1 - _MARGIN)
    return is_aside or bool(_WATERMARK.search(line.text))
