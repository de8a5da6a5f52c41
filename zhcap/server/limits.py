"""What one request may ask of the server. docs/serving.md lists these."""

MAX_UPLOAD = 128 << 20  # Bytes in one request's body.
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
