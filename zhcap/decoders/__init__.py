"""The architectures that `--arch` names. An entry here also enrols one in the contract tests."""

from zhcap.decoders.base import Decoder
from zhcap.decoders.cnic import Cnic
from zhcap.errors import UsageError

DECODERS: dict[str, type[Decoder]] = {"cnic": Cnic}


def decoder_type(arch: str) -> type[Decoder]:
    if arch not in DECODERS:
        raise UsageError(f"unknown architecture '{arch}'; use one of {', '.join(DECODERS)}")
    return DECODERS[arch]
