"""The same scores from pycocoevalcap, whose METEOR runs in Java."""

import io
import shutil
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout

from zhcap.errors import require_extra
from zhcap.evaluation.metrics.ngrams import Tokens
from zhcap.evaluation.metrics.suite import Cut


def official_scores(
    candidates: Sequence[Cut], references: Sequence[Sequence[Cut]]
) -> dict[str, float | None]:
    require_extra("official", "--scorer official", "pycocoevalcap")
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.meteor.meteor import Meteor
    from pycocoevalcap.rouge.rouge import Rouge

    def sides(part: Callable[[Cut], Tokens]) -> tuple[dict[int, list[str]], ...]:
        groups = references, [[cut] for cut in candidates]
        return tuple(
            {i: [" ".join(part(c)) for c in g] for i, g in enumerate(side)} for side in groups
        )

    words = sides(lambda cut: cut.words)
    with redirect_stdout(io.StringIO()):
        scores = {f"bleu{n}": value for n, value in enumerate(Bleu().compute_score(*words)[0], 1)}
    scores["rouge_l"] = Rouge().compute_score(*words)[0]
    scores["cider"] = Cider().compute_score(*words)[0]
    if shutil.which("java"):
        # Bars separate the fields of the jar's input, and a stray one makes it hang.
        characters = sides(lambda cut: [c for c in cut.characters if c != "|"])
        scores["meteor"] = Meteor().compute_score(*characters)[0]
    return {"meteor": None} | {name: 100 * float(value) for name, value in scores.items()}
