"""Ways to cut a sentence, behind one interface, so that training and scoring cut alike."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable

from zhcap.errors import UsageError
from zhcap.text import forms, pkuseg


class Tokenizer(ABC):
    name: str

    @property
    def signature(self) -> str:
        return self.name

    @abstractmethod
    def cut(self, text: str) -> list[str]:
        """The tokens of normalised text."""

    def split(self, text: str, punctuation: bool = True) -> list[str]:
        tokens = self.cut(forms.normalize(text))
        if punctuation:
            return [token for token in tokens if token != " "]
        return [token for token in tokens if token.isalnum() or not forms.is_punctuation(token)]

    def join(self, tokens: Iterable[str]) -> str:
        return forms.join(tokens)


class Jieba(Tokenizer):
    """jieba's precise mode, through its Rust port."""

    name = "jieba"

    def cut(self, text: str) -> list[str]:
        import rjieba

        words: list[str] = rjieba.cut(forms.unsegment(text))
        return words


class Pkuseg(Tokenizer):
    name = "pkuseg"

    @property
    def signature(self) -> str:
        return f"pkuseg-{pkuseg.model_name()}"

    def cut(self, text: str) -> list[str]:
        return pkuseg.cut(forms.unsegment(text))


class Characters(Tokenizer):
    """One token for each Chinese character. A Latin word or a number stays whole."""

    name = "char"
    _token = re.compile(rf"[{forms.LATIN}]+(?:\.\d+)?|\S")

    def cut(self, text: str) -> list[str]:
        return self._token.findall(forms.unsegment(text))


class Spaces(Tokenizer):
    """For text that is already segmented."""

    name = "none"

    def cut(self, text: str) -> list[str]:
        return text.split()


TOKENIZERS = {
    tokenizer.name: tokenizer for tokenizer in (Jieba(), Pkuseg(), Characters(), Spaces())
}


def get_tokenizer(name: str) -> Tokenizer:
    if name not in TOKENIZERS:
        raise UsageError(f"unknown tokenizer '{name}'; use one of {', '.join(TOKENIZERS)}")
    return TOKENIZERS[name]


def looks_unsegmented(texts: Iterable[str]) -> bool:
    """True when most sentences are too long to be one word, yet have no space."""
    long = [" " not in forms.normalize(t) for t in texts if len(forms.HAN.findall(t)) >= 5]
    return sum(long) * 2 > len(long)


def split_characters(text: str, punctuation: bool) -> list[str]:
    return TOKENIZERS["char"].split(text, punctuation)
