"""What one request may ask of the server. docs/serving.md lists these."""

MAX_UPLOAD = 128 << 20  # Bytes in one request's body.
MAX_JSON = 8 << 20  # The same, for JSON, which is held in memory.
MAX_QUEUE = 128  # Requests being received, waiting or worked on.
MAX_SILENCE = 60  # Seconds for which an upload may stall.
# Seconds between a connection's requests. A request that crosses the server's closing is lost,
# so clients must give up first: httpx does after 5 seconds, Go after 90 and Chromium after 300.
MAX_IDLE = 330
MAX_BEAM = 10
MAX_KEYWORDS = 100
MAX_EXCLUDED = 100
MAX_HITS = 100
MAX_CAPTION = 500  # Characters of one correction.
MAX_CONVERTED = 1000  # Texts in one request for another script.

MAX_SIDECAR = 64 << 10  # Bytes in a text sidecar.
MAX_PHOTO_KEYWORDS = 1000
MAX_KEYWORD = 200  # Characters.
MAX_ENTRIES = 200  # Photos in one request for entries.
MAX_SIDE = 2048  # Pixels of a copy of the folder's photo.
MAX_CHANGED = 200_000  # Photos in one change.
MAX_EXAMPLES = 200  # Differences in its preview.
MAX_UNDO = 10  # Changes that can be undone.
