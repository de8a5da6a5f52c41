"""Pretrained image networks in torch, all with one signature."""

import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from zhcap.common import hub
from zhcap.common.arrays import Array
from zhcap.common.files import file_digest
from zhcap.errors import ModelError, first_line
from zhcap.pretrained import tower_tensors
from zhcap.specs import INCEPTION, MOST_TOKENS, SHIPPED, EncoderSpec

_ALIASES = {"vgg16": "timm/vgg16.tv_in1k"}
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]
# Where transformers 5 saves the preprocessing. The spec holds its values, so it needs no pinning.
_PROCESSOR = "processor_config.json"
_TOKENIZER_FILES = ["tokenizer*", "vocab.*", "merges.txt", "*.model", "special_tokens_map.json"]


class ImageNetwork(nn.Module):
    """Pixels [B, size, size, 3] as bytes → pooled [B, D], feature map [B, H, W, C].

    A detector gives its confidences [B, Q], and its boxes with them [B, Q, 5].
    """

    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.library: str = spec.library
        self.body = load_body(spec)
        if type(self.body).__name__ == "VGG":
            # The map is conv5_3, before the last pooling; the classifier is 120M unused weights.
            self.body, self.library = self.body.features[:-1], "trunk"
        for name, values in (("pixel_mean", spec.mean), ("pixel_std", spec.std)):
            self.register_buffer(name, 255 * torch.tensor(values), persistent=False)
        self.eval()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        images = ((pixels.float() - self.pixel_mean) / self.pixel_std).permute(0, 3, 1, 2)
        if self.library == "trunk":
            cells = _as_map(self.body(images), channels_last=False)
            return cells.mean((1, 2)), cells
        if self.library == "timm":
            hidden = self.body.forward_features(images)
            cells = _as_map(hidden, getattr(self.body, "output_fmt", "NCHW") == "NHWC")
            return self.body.forward_head(hidden, pre_logits=True), cells
        output = self.body(pixel_values=images)
        if self.library == "detector":
            # DETR's last class is "no object", and its boxes are a centre and a size.
            confidence = output.logits.float().softmax(-1)[..., :-1].amax(-1)
            centre, size = output.pred_boxes.float().split(2, -1)
            corners = centre - size / 2, centre + size / 2
            return confidence, torch.cat([*corners, confidence[..., None]], -1)
        cells = _as_map(output.last_hidden_state, channels_last=False)
        pooled = getattr(output, "pooler_output", None)
        return cells.mean((1, 2)) if pooled is None else pooled.flatten(1), cells

    def infer(self, pixels: Array, device: str, mixed: bool) -> tuple[Array, Array]:
        """`forward` on NumPy arrays, with results in half precision. `mixed` turns autocast on."""
        autocast = torch.autocast(device.split(":")[0], torch.float16, enabled=mixed)
        with torch.inference_mode(), autocast:
            pooled, cells = self(torch.from_numpy(pixels).to(device))
        return pooled.half().cpu().numpy(), cells.half().cpu().numpy()


def _as_map(hidden: Tensor, channels_last: bool) -> Tensor:
    if hidden.ndim == 4:
        return hidden if channels_last else hidden.permute(0, 2, 3, 1)
    side = int(hidden.shape[1] ** 0.5)  # Class and register tokens come before the patches.
    return hidden[:, -side * side :].unflatten(1, (side, side))


def model_files(spec: EncoderSpec) -> Path:
    folder = Path(spec.source)
    if not folder.is_absolute():
        files = _FILES + _TOKENIZER_FILES * (spec.library == "text")
        return hub.fetch(spec.source, files, spec.revision)
    if not folder.is_dir() or _folder_revision(folder) != spec.revision:
        raise ModelError(f"the encoder in {folder} is gone or has changed; put it back, or retrain")
    return folder


def load_body(spec: EncoderSpec, tower: str = "vision_model") -> Any:
    if spec.shipped_name:
        return _shipped_body(spec, tower)
    folder = model_files(spec)
    try:
        if spec.library == "timm":
            import timm

            # As a file: from a folder, timm gives safetensors to torch.load, which only the
            # newest torch can read.
            file = min(folder.glob("*.safetensors"), key=lambda f: (f.stem != "model", f.name))
            weights = {"source": "", "file": str(file)}
            return timm.create_model(
                f"local-dir:{folder}", True, pretrained_cfg_overlay=weights | {"custom_load": False}
            )
        import transformers

        transformers.logging.set_verbosity_error()
        kind = "AutoModelForObjectDetection" if spec.library == "detector" else "AutoModel"
        model, report = getattr(transformers, kind).from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
        )
    except Exception as error:
        raise ModelError(f"{spec.source} cannot be loaded: {first_line(error)}") from error
    if any(key.startswith("pooler.") for key in report["missing_keys"]):
        model.pooler = None  # A classifier's checkpoint has none, and it would be left random.
    return getattr(model, tower, model)


def _shipped_body(spec: EncoderSpec, tower: str) -> nn.Module:
    """Built here and filled with one tower's tensors, since the libraries want the whole file."""
    stored = tower_tensors(spec, "text" if tower == "text_model" else "image")
    if spec == INCEPTION:
        import timm

        with torch.device("meta"):  # Skips drawing weights that would be replaced.
            body = timm.create_model("inception_v3")
    else:
        import transformers

        with torch.device("meta"):  # The defaults are those of the base model.
            body = (
                transformers.SiglipTextModel(transformers.SiglipTextConfig(vocab_size=256_000))
                if tower == "text_model"
                else transformers.SiglipVisionModel(transformers.SiglipVisionConfig())
            )
        body.set_attn_implementation("eager")
        body = getattr(body, tower, body)
        places = body.embeddings.position_embedding.num_embeddings
        body.embeddings.position_ids = torch.arange(places)[None]
    prefix = "" if spec == INCEPTION else f"{tower}."
    weights = {name: torch.tensor(stored[prefix + name]) for name in body.state_dict()}
    body.load_state_dict(weights, assign=True)
    return body.eval()


def resolve_encoder(name: str) -> EncoderSpec:
    """Pin a short name, hub name or folder to exact weights and preprocessing."""
    for short, spec in SHIPPED.items():
        if name in (short, spec.source):
            return spec
    is_short = "/" not in name and not Path(name).is_dir()
    source, revision, folder = _pin(_ALIASES.get(name, f"timm/{name}") if is_short else name)
    try:
        if not any(folder.glob("*.safetensors")):
            raise FileNotFoundError("no safetensors weights")
        return EncoderSpec(source, revision, *_preprocessing(folder))
    except (OSError, KeyError, ValueError) as error:
        raise ModelError(
            f"{name} is not an image model that zhcap can use ({first_line(error)}); "
            "name a timm or transformers one that has safetensors weights"
        ) from error


def resolve_detector(name: str, size: int) -> EncoderSpec:
    spec = resolve_encoder(name)
    kind = json.loads((model_files(spec) / "config.json").read_bytes()).get("model_type")
    if kind not in ("detr", "yolos"):  # Others score their classes in another way.
        raise ModelError(f"{name} is not a DETR or YOLOS detector; name one in regions.detector")
    return msgspec.structs.replace(spec, library="detector", size=size)


def resolve_text_encoder(name: str) -> EncoderSpec:
    return EncoderSpec(*_pin(name)[:2], "text", MOST_TOKENS)


def _pin(name: str) -> tuple[str, str, Path]:
    if Path(name).is_dir():
        folder = Path(name).resolve()
        return str(folder), _folder_revision(folder), folder
    folder = hub.fetch(name, [*_FILES, _PROCESSOR])
    return name, folder.name, folder


def _preprocessing(folder: Path) -> tuple[Any, ...]:
    if timm := json.loads((folder / "config.json").read_bytes()).get("pretrained_cfg"):
        resample = "bicubic" if timm["interpolation"] == "bicubic" else "bilinear"
        return "timm", timm["input_size"][-1], resample, tuple(timm["mean"]), tuple(timm["std"])
    if (own_file := folder / "preprocessor_config.json").exists():
        given = json.loads(own_file.read_bytes())
    else:
        given = json.loads((folder / _PROCESSOR).read_bytes())["image_processor"]
    size = (given.get("do_center_crop", True) and given.get("crop_size")) or given["size"]
    side = size if isinstance(size, int) else size.get("height") or size["shortest_edge"]
    resample = "bicubic" if given.get("resample") == 3 else "bilinear"
    return "transformers", side, resample, tuple(given["image_mean"]), tuple(given["image_std"])


def _folder_revision(folder: Path) -> str:
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()
