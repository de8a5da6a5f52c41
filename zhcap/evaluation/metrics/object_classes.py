"""Classes of objects, and which of them a Chinese caption names."""

import re
from collections.abc import Collection, Iterable
from functools import cache

from zhcap.data.headers import plain
from zhcap.evaluation.metrics.terms import terms
from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.text.forms import HAN, normalize, unsegment
from zhcap.text.scripts import to_simplified

# Each class's concepts. Their synonyms, and every kind of them, name the class too.
_COCO = """
person=人 bicycle=自行车 car=轿车,汽车 motorcycle=摩托车 airplane=飞机
bus=公交车,大巴,校车 train=火车,有轨电车 truck=卡车,消防车,皮卡
boat=船 traffic_light=红绿灯 fire_hydrant=消防栓
stop_sign=停车标志 parking_meter=停车计时器 bench=长椅 bird=鸟,鸭子,鹅 cat=猫 dog=狗
horse=马 sheep=羊 cow=牛 elephant=大象 bear=熊 zebra=斑马 giraffe=长颈鹿
backpack=背包 umbrella=伞 handbag=手提包 tie=领带 suitcase=行李箱 frisbee=飞盘
skis=滑雪板 snowboard=滑雪单板 sports_ball=球 kite=风筝 baseball_bat=棒球棒
baseball_glove=棒球手套 skateboard=滑板 surfboard=冲浪板 tennis_racket=网球拍
bottle=瓶子 wine_glass=酒杯 cup=杯子 fork=叉子 knife=刀,餐刀 spoon=勺子 bowl=碗
banana=香蕉 apple=苹果 sandwich=三明治,汉堡 orange=橙子,橘子 broccoli=西兰花 carrot=胡萝卜
hot_dog=热狗 pizza=披萨 donut=甜甜圈 cake=蛋糕 chair=椅子 couch=沙发 potted_plant=盆栽
bed=床 dining_table=桌子 toilet=马桶 tv=电视,显示器 laptop=笔记本电脑 mouse=鼠标
remote=遥控器 keyboard=键盘 cell_phone=手机 microwave=微波炉 oven=烤箱 toaster=烤面包机
sink=水槽,洗手池 refrigerator=冰箱 book=书 clock=钟表 vase=花瓶 scissors=剪刀
teddy_bear=泰迪熊 hair_drier=吹风机 toothbrush=牙刷
"""
# Nouns for people that the lexicon lacks.
_PERSON = re.compile(
    "((?<![私无诱迷惊动感吓宜喜])人|员|者|孩|[选投]手|骑士|[男女][生女]|少[年女]|姑娘|夫妇|父子)$"
)
_NOBODY = re.compile("(空无一|没有?|无)人(?!机)")
_OF_A_SPORT = re.compile("赛|运动|[员队场]$|选手|击球|投手")
_ALIASES = {  # Pascal VOC's and Darknet's names for the same classes.
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "hairdryer": "hair drier",
}


class ObjectClasses:
    """All of COCO's 80, if every label is one of them in either language; or else the labels."""

    def __init__(self, labels: Iterable[str] = ()) -> None:
        self.class_of = {label: _coco_class(label) or _own_class(label) for label in sorted(labels)}
        self.unknown = [label for label, name in self.class_of.items() if not name]
        names = set(filter(None, self.class_of.values()))
        self.is_coco = names <= set(_coco().values())
        number = shipped_lexicon().number
        self._by_concept = {n: name for n, name in _coco().items() if self.is_coco or name in names}
        self._by_concept |= {number[name]: name for name in names if name in number}
        self._literal = names.difference(self._by_concept.values())
        self.any_in_lexicon = bool(names - self._literal)
        self.count = len({*self._by_concept.values(), *self._literal})

    def shown(self, labels: Iterable[str]) -> set[str]:
        return set(filter(None, map(self.class_of.get, labels)))

    def named(self, caption: str, shown: Collection[str] = ()) -> set[str]:
        """The nearest class counts: a 公交车 is a bus, although the lexicon also makes it a 汽车.

        COCO's classes exclude one another. Others may nest, as 狗 and 金毛犬 do; a word then
        stands for a class that is shown, if it is a broader or a narrower name for that.
        """
        lexicon, classes = shipped_lexicon(), self._by_concept
        text = unsegment(normalize(to_simplified(caption)))
        found = {name for name in self._literal if name in text}
        for number in _concepts(text):
            nearest_first = [classes[n] for n in lexicon.lineage(number) if n in classes]
            if nearest_first and not self.is_coco:
                kinds = [classes[n] for n in lexicon.subtree(number) if n in classes]
                right = [name for name in nearest_first + kinds if name in shown]
                nearest_first = right or nearest_first
            found.update(nearest_first[:1])
        return found


def _concepts(text: str) -> list[int]:
    """In 打网球 and 棒球比赛 the word names a sport, and claims no ball."""
    number, said = shipped_lexicon().number, terms(_NOBODY.sub("，", text))
    found = []
    for before, word, after in zip(["", *said], said, [*said[1:], ""], strict=False):
        if word.endswith("球") and (before in ("打", "踢") or _OF_A_SPORT.search(after)):
            continue
        if word in number:
            found.append(number[word])
        elif _PERSON.search(word):
            found.append(number["人"])
    return found


def _coco_class(label: str) -> str | None:
    english = {plain(name): name for name in set(_coco().values())} | _ALIASES
    number = shipped_lexicon().number.get(to_simplified(label), -1)
    return english.get(plain(label)) or _coco().get(number)


def _own_class(label: str) -> str | None:
    """A concept's usual word. Chinese outside the lexicon stands for itself; English cannot."""
    if HAN.search(label):
        return shipped_lexicon().synonyms(unsegment(normalize(to_simplified(label))))[0]
    return _by_english().get(plain(label))


@cache
def _by_english() -> dict[str, str]:
    return {plain(c.english): c.name for c in reversed(shipped_lexicon().concepts) if c.english}


@cache
def _coco() -> dict[int, str]:
    number, entries = shipped_lexicon().number, (entry.split("=") for entry in _COCO.split())
    return {
        number[word]: name.replace("_", " ") for name, words in entries for word in words.split(",")
    }
