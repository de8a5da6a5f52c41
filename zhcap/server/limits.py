"""What one request may ask of the server. docs/serving.md lists these."""

MAX_UPLOAD = 128 << 20  # Bytes in one request's body.
MAX_QUEUE = 128  # Requests being received, waiting or worked on.
MAX_SILENCE = 60  # Seconds for which an upload may stall.
MAX_BEAM = 10
MAX_KEYWORDS = 100
MAX_EXCLUDED = 100
MAX_HITS = 100
MAX_CAPTION = 500  # Characters of one correction.
