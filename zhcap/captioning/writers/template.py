"""One text for a photo, composed from fixed words, its caption and its keywords."""

from string import Formatter

from zhcap.errors import UsageError
from zhcap.records import Caption


def check_template(template: str, captions: bool) -> None:
    """Only bare fields pass, so that `str.format` reaches no attribute and pads nothing."""
    known = ["caption", "phrase", "keywords"] if captions else ["keywords"]
    advice = f"use {', '.join(f'{{{name}}}' for name in known)}, and write a brace twice"
    try:
        parts = list(Formatter().parse(template))
        template.encode()
    except ValueError as error:
        raise UsageError(f"--template cannot be read ({error}); {advice}") from error
    for _, field, specification, conversion in parts:
        if field is not None and (field not in known or specification or conversion):
            raise UsageError(f"--template cannot fill in '{field}' as it is written; {advice}")
    if not template.strip():
        raise UsageError(f"--template is empty; {advice}")


def compose(result: Caption, template: str | None = None) -> str:
    """With no template, the caption; or the keywords, where there is none."""
    caption = result.caption or ""
    keywords = ", ".join(keyword.word for keyword in result.keywords or ())
    if template is None:
        return caption or keywords
    return template.format(caption=caption, phrase=caption.rstrip("。"), keywords=keywords)
