"""The architectures that `--arch` names. An entry here also enrols one in the contract tests."""

from zhcap.decoders.base import Decoder
from zhcap.decoders.cnic import Cnic
from zhcap.decoders.copying import Copying
from zhcap.decoders.image_transformer import ImageTransformer
from zhcap.decoders.mled import Mled
from zhcap.decoders.sparse_geometry import SparseGeometry
from zhcap.decoders.spatial_correlation import SpatialCorrelation
from zhcap.decoders.updown import UpDown

DECODERS: dict[str, type[Decoder]] = {
    "cnic": Cnic,
    "copying": Copying,
    "updown": UpDown,
    "image-transformer": ImageTransformer,
    "sparse-geometry": SparseGeometry,
    "spatial-correlation": SpatialCorrelation,
    "mled": Mled,
}
