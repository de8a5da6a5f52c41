"""Where results go: a stream, a file that a later run can continue, or files beside the photos."""

from zhcap.captioning.writers.formats import (
    WRITERS,
    choose_format,
    output_file,
    to_json,
    write_aic,
    write_coco,
    write_jsonl,
    write_table,
)

__all__ = [
    "WRITERS",
    "choose_format",
    "output_file",
    "to_json",
    "write_aic",
    "write_coco",
    "write_jsonl",
    "write_table",
]
