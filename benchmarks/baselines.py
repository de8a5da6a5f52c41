"""The other side of each comparison, written as its own documentation would have it.

    python benchmarks/baselines.py NAME ARGUMENT...

Each imports its libraries itself, because that is part of what is timed.
"""

import json
import sys
import time
from pathlib import Path


def siglip(*photos: str) -> None:
    """The image encoder alone, as on its model card. Prints the seconds for each photo."""
    import torch
    from transformers import AutoModel, AutoProcessor
    from transformers.image_utils import load_image

    name = "google/siglip2-base-patch16-224"
    model, processor = AutoModel.from_pretrained(name).eval(), AutoProcessor.from_pretrained(name)
    started = time.perf_counter()
    for first in range(0, len(photos), 8):
        inputs = processor(
            images=[load_image(p) for p in photos[first : first + 8]], return_tensors="pt"
        )
        with torch.no_grad():
            model.get_image_features(**inputs)
    print((time.perf_counter() - started) / len(photos))


def smolvlm(*photos: str) -> None:
    """Prints the seconds for each photo. Its tiling is off, which makes it several times faster."""
    from transformers import AutoModelForImageTextToText, AutoProcessor
    from transformers.image_utils import load_image

    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(name, dtype="float32")
    content = [{"type": "image"}, {"type": "text", "text": "Describe this image in one sentence."}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    started = time.perf_counter()
    for photo in photos:
        inputs = processor(text=prompt, images=[load_image(photo)], return_tensors="pt")
        model.generate(**inputs, max_new_tokens=30)
    print((time.perf_counter() - started) / len(photos))


def inception(*photos: str) -> None:
    import torch
    from huggingface_hub import hf_hub_download
    from PIL import Image
    from safetensors.torch import load_file
    from torchvision import models, transforms

    model = models.inception_v3(weights=None, transform_input=True, init_weights=False).eval()
    model.load_state_dict(
        load_file(hf_hub_download("timm/inception_v3.tv_in1k", "model.safetensors")), strict=False
    )
    model.fc = torch.nn.Identity()
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    prepare = transforms.Compose([transforms.Resize((299, 299)), transforms.ToTensor(), normalize])
    for first in range(0, len(photos), 8):
        with torch.inference_mode():
            model(
                torch.stack(
                    [prepare(Image.open(p).convert("RGB")) for p in photos[first : first + 8]]
                )
            )


def coco(captions: str, references: str) -> None:
    """jieba, then pycocoevalcap's BLEU, ROUGE-L and CIDEr. Prints CIDEr."""
    import jieba
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    def read(path: str) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for record in map(json.loads, Path(path).read_text("utf-8").splitlines()):
            words = jieba.cut(record["caption"].replace(" ", ""))
            groups.setdefault(record["image"], []).append(
                " ".join(w for w in words if any(map(str.isalnum, w)))
            )
        return groups

    sides = read(references), read(captions)
    Bleu().compute_score(*sides, verbose=0)
    Rouge().compute_score(*sides)
    print(100 * Cider().compute_score(*sides)[0])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
