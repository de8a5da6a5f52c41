"""Rebuild the embeddings of everyday sentences against which search measures hubness.

    python tools/make_sentence_bank.py COCO_CN_SENTENCES

None of those sentences describes a photo that search is measured on.
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import unit
from zhcap.data.reader import read_captions
from zhcap.encoders.extraction import text_features
from zhcap.retrieval.hubness import BANK

COUNT = 2000


def main(file: Path) -> None:
    texts = list(dict.fromkeys(entry.text for entry in read_captions(file)))
    chosen = texts[:: len(texts) // COUNT][:COUNT]
    embeddings = unit(text_features(chosen)[:])
    mean = embeddings.mean(0)
    scales = np.abs(embeddings - mean).max(0) / 127
    values = np.rint((embeddings - mean) / scales).astype(np.int8)
    safetensors.numpy.save_file({"mean": mean, "values": values, "scales": scales}, BANK)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
