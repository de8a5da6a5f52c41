"""Describe photos in Chinese, and score any system's descriptions."""

import os

from zhcap.api import (
    caption_files,
    compare,
    evaluate,
    index_photos,
    load,
    open_index,
    prepare,
    score,
    table,
    train,
)
from zhcap.errors import ZhcapError
from zhcap.version import __version__

# Both libraries report usage to their makers unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# The hub client's connections overflow on a timeout of more than 24 days, as is set for "never".
if len(os.environ.get("HF_HUB_ETAG_TIMEOUT", "")) > 6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "999999"
# Idle threads sleep instead of spinning. torch's would spin for a thread that a busy machine has
# paused, and NumPy's would take the encoder's cores after each small product.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

__all__ = [
    "ZhcapError",
    "__version__",
    "caption_files",
    "compare",
    "evaluate",
    "index_photos",
    "load",
    "open_index",
    "prepare",
    "score",
    "table",
    "train",
]
