"""Do the keyword maps fall on the things? The pointing game, with DETR's boxes as the truth.

    python benchmarks/pointing.py EVERYDAY_IMAGES [MODEL...]

A map hits if its hottest cell lies in a box of its keyword's class. Every eighth photo, from the
first, was used to choose how maps are made; this takes every fourth, from the third.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import pipeline

import zhcap
from zhcap.encoders.features import NamedPhoto
from zhcap.visualize.activation import ActivationMaps
from zhcap.visualize.explaining import Explainer

CLASSES = """
person 人, car 汽车, chair 椅子, motorcycle 摩托车, laptop 笔记本电脑, train 火车, cat 猫,
tennis racket 网球拍, bed 床, bowl 碗, clock 钟, bench 长椅, cell phone 手机, tie 领带,
bicycle 自行车, tv 电视, broccoli 西兰花, cup 杯子, bus 公交车, dog 狗, bottle 瓶子, umbrella 伞,
skateboard 滑板, skis 滑雪板, truck 卡车, boat 船, kite 风筝, elephant 大象, airplane 飞机,
carrot 胡萝卜, horse 马, mouse 鼠标, keyboard 键盘, surfboard 冲浪板, giraffe 长颈鹿,
fire hydrant 消防栓, banana 香蕉, vase 花瓶, cake 蛋糕, couch 沙发, pizza 披萨, frisbee 飞盘,
traffic light 红绿灯, suitcase 行李箱, sandwich 三明治, bird 鸟, zebra 斑马, cow 牛
"""
WORDS = dict(pair.strip().rsplit(" ", 1) for pair in CLASSES.split(","))
SIDE = 320
SURE = 0.9
SHARES = 0.02, 0.6  # Of the photo. A smaller thing falls between cells; a larger is hard to miss.


def things_in(photos: list[Path]) -> list[dict[str, np.ndarray]]:
    """For each photo, the pixels within the boxes of each word."""
    detect = pipeline("object-detection", "facebook/detr-resnet-50", device=torch.device("cpu"))
    detect.image_processor.do_resize = False
    found = []
    for photo in photos:
        masks: dict[str, np.ndarray] = {}
        for thing in detect(Image.open(photo).resize((SIDE, SIDE)), threshold=SURE):
            if word := WORDS.get(thing["label"]):
                left, top, right, bottom = np.clip(list(thing["box"].values()), 0, SIDE)
                masks.setdefault(word, np.zeros((SIDE, SIDE), bool))[top:bottom, left:right] = True
        found.append({w: mask for w, mask in masks.items() if SHARES[0] < mask.mean() < SHARES[1]})
    return found


def play(name: str, photos: list[Path], things: list[dict[str, np.ndarray]]) -> str:
    explainer = Explainer(zhcap.load(name))
    maps, known = ActivationMaps(explainer.model), explainer.model.group_of
    seen_in = explainer.extractor.stream(NamedPhoto(photo.name, photo) for photo in photos)
    rounds = []
    for features, masks in zip(seen_in, things, strict=True):
        words = [word for word in masks if word in known]
        for word, heat in zip(words, maps.of(features, [known[w] for w in words]), strict=True):
            peak = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape
            mask, (y, x) = masks[word], (SIDE * peak).astype(int)
            rounds.append((mask[y, x], mask[SIDE // 2, SIDE // 2], mask.mean()))
    shares = " | ".join(f"{share:.0%}" for share in np.mean(rounds, 0))
    return f"| `{Path(name).name}` | {len(rounds)} | {shares} |"


def main(folder: str, *models: str) -> None:
    photos = sorted(Path(folder).glob("*.jpg"))[2::4]
    things = things_in(photos)
    photos = [photo for photo, masks in zip(photos, things, strict=True) if masks]
    print("| Model | Things | The map's peak | The photo's centre | A random point |")
    print("|---|---|---|---|---|")
    for name in models or ["builtin"]:
        print(play(name, photos, list(filter(None, things))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
