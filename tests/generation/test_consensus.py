from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zhcap
from zhcap.generation.consensus import CONSENSUS, Consensus

SENTENCES = [s.split() for s in ("一只 狗 在 草地 上", "一只 猫 在 沙发 上", "两个 人 在 海边 跑")]
KEYWORDS = np.eye(3, dtype=np.float32).repeat(6, 0)
CAPTIONS = [[sentence] for sentence in SENTENCES for _ in range(6)]


@given(st.integers(0, 2))
def test_agreement_is_cider_against_the_nearest_photos(kind):
    found = Consensus.gather(KEYWORDS, CAPTIONS).agreement(KEYWORDS[6 * kind], SENTENCES)
    references = {str(n): " ".join(sentence) for n, sentence in enumerate(SENTENCES)}
    for sentence, agreement in zip(SENTENCES, found, strict=True):
        # The other two photos keep their own captions, which score 1,000 each.
        captions = references | {str(kind): " ".join(sentence)}
        cider = 3 * zhcap.score(captions, references, tokenizer="none").cider - 2000
        assert 1000 * agreement == pytest.approx(cider, abs=1)


def test_a_rare_phrase_is_not_stored():
    captions = [[["张三", "在", "家"], *CAPTIONS[0]], *CAPTIONS[1:]]
    (content,) = Consensus.gather(KEYWORDS, captions).files().values()
    assert "草地".encode() in content and "张三".encode() not in content
    Path(CONSENSUS).write_bytes(content)
    assert Consensus.load(Path()).agreement(KEYWORDS[7], SENTENCES).argmax() == 1


def test_photos_that_share_no_phrase_agree_on_nothing():
    consensus = Consensus.gather(KEYWORDS[::6], CAPTIONS[::6])
    assert not consensus.agreement(KEYWORDS[0], [*SENTENCES, []]).any()
