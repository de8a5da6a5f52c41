"""CHAIR (Rohrbach et al. 2018) in Chinese: which of COCO's classes a caption names, and rightly."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.keywords.segmenting import segment

# Each class's concepts. Their synonyms, and every kind of them, name the class too.
_COCO = """
person=人 bicycle=自行车,骑自行车 car=轿车,汽车 motorcycle=摩托车 airplane=飞机
bus=公交车,大巴 train=火车 truck=卡车 boat=船 traffic_light=红绿灯 fire_hydrant=消防栓
stop_sign=停车标志 parking_meter=停车计时器 bench=长椅 bird=鸟 cat=猫 dog=狗
horse=马,骑马 sheep=羊 cow=牛 elephant=大象 bear=熊 zebra=斑马 giraffe=长颈鹿
backpack=背包 umbrella=伞 handbag=手提包 tie=领带 suitcase=行李箱 frisbee=飞盘
skis=滑雪板 snowboard=滑雪单板 sports_ball=球 kite=风筝,放风筝 baseball_bat=棒球棒
baseball_glove=棒球手套 skateboard=滑板,玩滑板 surfboard=冲浪板 tennis_racket=网球拍
bottle=瓶子 wine_glass=酒杯 cup=杯子 fork=叉子 knife=刀,餐刀 spoon=勺子 bowl=碗
banana=香蕉 apple=苹果 sandwich=三明治,汉堡 orange=橙子,橘子 broccoli=西兰花 carrot=胡萝卜
hot_dog=热狗 pizza=披萨 donut=甜甜圈 cake=蛋糕 chair=椅子 couch=沙发 potted_plant=盆栽
bed=床 dining_table=桌子 toilet=马桶 tv=电视,显示器 laptop=笔记本电脑 mouse=鼠标
remote=遥控器 keyboard=键盘 cell_phone=手机 microwave=微波炉 oven=烤箱 toaster=烤面包机
sink=水槽,洗手池 refrigerator=冰箱 book=书 clock=钟表 vase=花瓶 scissors=剪刀
teddy_bear=泰迪熊 hair_drier=吹风机 toothbrush=牙刷
"""


class Chair(NamedTuple):
    """Each is ×100, and None where it is undefined."""

    chair_s: float | None  # Captions that name an absent class.
    chair_i: float | None  # Named classes that are absent.
    object_recall: float | None  # Present classes that are named.


def named_classes(caption: str) -> set[str]:
    """The nearest class counts: a 公交车 is a bus, although the lexicon also makes it a 汽车."""
    lexicon, classes = shipped_lexicon(), _classes()
    numbers = (lexicon.number[word] for word in segment(caption, lexicon) if word in lexicon.number)
    found = ([classes[n] for n in lexicon.lineage(number) if n in classes] for number in numbers)
    return {nearest_first[0] for nearest_first in found if nearest_first}


def chair(captions: Sequence[str], objects: Sequence[Collection[str]]) -> Chair:
    named = [named_classes(caption) for caption in captions]
    absent = [len(said.difference(shown)) for said, shown in zip(named, objects, strict=True)]
    mentions, present = sum(map(len, named)), sum(len(set(shown)) for shown in objects)
    shares = (
        (sum(map(bool, absent)), len(captions)),
        (sum(absent), mentions),
        (mentions - sum(absent), present),
    )
    return Chair(*(100 * part / whole if whole else None for part, whole in shares))


@cache
def _classes() -> dict[int, str]:
    number, entries = shipped_lexicon().number, (entry.split("=") for entry in _COCO.split())
    return {
        number[word]: name.replace("_", " ") for name, words in entries for word in words.split(",")
    }
