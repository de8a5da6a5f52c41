"""Dates as people write them, in a query or a file's name. A day is a number such as 20211003."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from zhcap.common.arrays import Array
from zhcap.errors import UsageError
from zhcap.text.forms import normalize

_DIGITS = "〇一二三四五六七八九"
_SMALL = r"\d{1,2}|[二三]?十[一二三四五六七八九]?|[一二三四五六七八九]"
_YEAR = r"(?<![\d.])(?:19|20)\d\d"
_YEARS_AGO = {"今年": 0, "去年": 1, "前年": 2}
_MONTHS_AGO = {"这个月": 0, "本月": 0, "上个月": 1}
_DAYS_AGO = {"今天": 0, "昨天": 1, "前天": 2}
_WRITTEN = re.compile(
    rf"(?P<y1>{_YEAR})(?P<mark>[-/.])(?P<m1>\d\d?)(?:(?P=mark)(?P<d1>\d\d?))?(?![\d元万块米%])"
    rf"|(?:(?P<y2>{_YEAR}|(?:一九|二[〇零])[零{_DIGITS}]{{2}})年(?!代)|(?<![目以之此当])(?P<ago>{'|'.join(_YEARS_AGO)}))"
    rf"(?:的? ?(?P<m2>{_SMALL})月份?(?: ?(?P<d2>{_SMALL})[日号])?)?"
    # With no year, only digits or a whole day are sure: 五月花 and 七月半 are names.
    rf"|(?<!\d)(?P<m3>\d\d?|(?:{_SMALL})(?=月(?:份|(?:{_SMALL})[日号])))月(?![饼季亮])份?"
    rf"(?: ?(?P<d3>{_SMALL})[日号])?"
    rf"|(?P<recent>{'|'.join([*_MONTHS_AGO, *_DAYS_AGO])})"
)
_UNTIL = re.compile(r" ?(?:到|至|~|-|—|\.\.) ?")
_OPEN_ENDED = re.compile(" ?(?:(?P<before>[以之]前)|(?P<after>[以之]后)|以来|至今|起)")
_FILLER = re.compile(" ?(?:之?间|期间)?(?:拍摄|[拍照](?=的))?的?")
_IN_A_NAME = re.compile(
    rf"({_YEAR})[-_.:年]?(\d\d)[-_.:月]?(\d\d)(?=\D|$|\d{{6}}(?:\d{{3}})?(?!\d))"
)
_TIMESTAMP = re.compile(r"(?<![\da-f])(1[2-9]\d{8})\d{3}(?![\da-f])")  # WeChat's: mmexport1633…
_DIGEST = re.compile(r"(?=.*[a-f])[\da-f]{10,}", re.I)  # Its digits mean nothing.
_FIRST, _LAST = 10000101, 99991231


class Period(NamedTuple):
    """Both days are included. Without their years, such as 1001 to 1007, it comes every year."""

    first: int
    last: int

    def holds(self, days: Array) -> Array:
        if self.last >= _FIRST:
            return (days >= self.first) & (days <= self.last)
        after, before = days % 10000 >= self.first, days % 10000 <= self.last
        return (days > 0) & (after & before if self.first <= self.last else after | before)


def day_number(day: date) -> int:
    return day.year * 10000 + day.month * 100 + day.day


def iso_day(day: int) -> str | None:
    return f"{day // 10000:04}-{day // 100 % 100:02}-{day % 100:02}" if day else None


def day_of_timestamp(seconds: float) -> int:
    with suppress(OverflowError, OSError, ValueError):
        return day_number(datetime.fromtimestamp(seconds))
    return 0


def day_in(text: str) -> int:
    """The day in an EXIF or XMP field, or in a name such as IMG_20211003_101500; or else 0."""
    if _DIGEST.fullmatch(text):
        return 0
    for found in _IN_A_NAME.finditer(text):
        with suppress(ValueError):
            return day_number(date(*map(int, found.groups())))
    stamp = _TIMESTAMP.search(text)
    return day_of_timestamp(int(stamp[1])) if stamp else 0


def find_period(text: str, today: date) -> tuple[Period, int, int] | None:
    """The first date or range of dates in a query, and where its words start and end."""
    for found in _WRITTEN.finditer(text):
        if not (period := _period(found, today)):
            continue
        start, end = found.span()
        until = _UNTIL.match(text, end)
        other = until and _WRITTEN.match(text, until.end())
        if other and (last := _period(other, today)):
            period, end = _spanning(period, last), other.end()
            start -= text[:start].endswith("从")
        elif (side := _OPEN_ENDED.match(text, end)) and period.last >= _FIRST:
            first = period.last + 1 if side["after"] else period.first
            period = Period(_FIRST, period.first - 1) if side["before"] else Period(first, _LAST)
            end = side.end()
        filler = _FILLER.match(text, end)
        return period, start, filler.end() if filler else end
    return None


def read_period(text: str, today: date) -> Period:
    """The value of `--taken`: a year, month or day, or `FROM..TO` with either end left open."""

    def side(part: str) -> Period:
        part = re.sub(r"^(\d{4})$", r"\1年", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", part))
        found = find_period(part, today)
        if not found or found[1:] != (0, len(part)):
            raise UsageError(
                f"'{text[:40]}' is no date; give 2021, 2021-10, 2021-10-03 or 2020..2021-06"
            )
        return found[0]

    first, is_range, last = (part.strip() for part in normalize(text).partition(".."))
    if not is_range or not (first or last):
        return side(first)
    if not (first and last):
        return Period(side(first).first, _LAST) if first else Period(_FIRST, side(last).last)
    return _spanning(side(first), side(last))


def _spanning(first: Period, last: Period) -> Period:
    if first.last < _FIRST:
        return Period(first.first, last.last % 10000)
    if last.last < _FIRST:  # 2021年10月到12月, or 2021年11月到2月.
        year = first.first // 10000 + (last.last < first.first % 10000)
        return Period(first.first, year * 10000 + last.last)
    return Period(min(first.first, last.first), max(first.last, last.last))


def _period(found: re.Match[str], today: date) -> Period | None:
    year, month, day = (
        _number(next(filter(None, (found.groupdict().get(f"{part}{n}") for n in "123")), ""))
        for part in "ymd"
    )
    if found["ago"]:
        year = today.year - _YEARS_AGO[found["ago"]]
    elif found["recent"] in _DAYS_AGO:
        year, month, day = (today - timedelta(_DAYS_AGO[found["recent"]])).timetuple()[:3]
    elif found["recent"]:
        year, month = divmod(today.year * 12 + today.month - 1 - _MONTHS_AGO[found["recent"]], 12)
        month += 1
    try:
        date(year or 2000, 1 if month is None else month, 1 if day is None else day)
    except ValueError:
        return None
    base = (year or 0) * 10000
    return Period(base + (month or 1) * 100 + (day or 1), base + (month or 12) * 100 + (day or 31))


def _number(text: str) -> int | None:
    digits = text.translate(str.maketrans(f"零{_DIGITS}", "00123456789"))
    tens, is_ten, ones = digits.partition("十")
    if is_ten:
        return 10 * int(tens or 1) + int(ones or 0)
    return int(digits) if digits else None
