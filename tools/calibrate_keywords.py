"""Fit the weights that turn likeness and trained keywords into probabilities.

    python tools/calibrate_keywords.py MODEL EVERYDAY

Prints `trained` and `unseen` for a recipe's `open_vocabulary`. It uses the tuning half of the
everyday photos: the first, third, fifth and so on by name. Few of them show a thing that the
built-in model has no word for, so take `unseen` from the model that benchmarks/everyday.py
trains without eight common nouns.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import zhcap
from zhcap.data.dataset import load_examples
from zhcap.text.tokenizers import get_tokenizer


def main(name: str, folder: Path) -> None:
    examples = sorted(load_examples(folder / "captions.tsv", folder), key=lambda e: e.name)[::2]
    tags = dict(line.split("\t") for line in (folder / "tags.tsv").read_text("utf-8").splitlines())
    captioner = zhcap.load(name)
    (model,), ((feature_spec, rows),) = (
        captioner.models,
        captioner.extractor.cached(examples).items(),
    )
    photos = rows[:]
    cues, _ = model.open_vocabulary.cues(photos, model.encode({feature_spec: photos}).keywords)
    said = [
        {*tags.get(e.name, "").split(), *get_tokenizer("jieba").split("。".join(e.captions))}
        for e in examples
    ]
    labels = np.array([[not words.isdisjoint(group) for group in model.synonyms] for words in said])

    def fit(concepts: np.ndarray, count: int) -> list[float]:
        inputs = cues[:, concepts, 1:count].reshape(-1, count - 1)
        spread = inputs.std(0)
        fitted = LogisticRegression(C=1e4).fit(inputs / spread, labels[:, concepts].ravel())
        return [round(float(w), 2) for w in (*fitted.intercept_, *fitted.coef_[0] / spread)]

    print("trained:", fit(model.open_vocabulary.is_trained, 5))
    print("unseen:", fit(~model.open_vocabulary.is_trained, 4))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
