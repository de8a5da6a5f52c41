"""Draw screenshots and pages of text, which look like no training photo. Needs Chromium.

python benchmarks/pages.py FOLDER
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ZH = (
    "长颈鹿生活在非洲的草原上，靠树叶为生。研究人员连续三年记录了它们的迁徙路线，并把结果写成报告。"
)
EN = "The committee met on Tuesday to review the harbour plan, and asked for new estimates of its cost. "
BAR = "<div style='background:#24b;color:#fff;padding:18px'>{}</div>"
BUBBLE = "<p style='text-align:{}'><span style='background:{};padding:12px;border-radius:9px;line-height:3'>{}</span>"
CHAT = [("left", "#fff", "晚上吃披萨吗？"), ("right", "#9e6", "好啊，七点见")] * 4
CELLS = "".join(f"<tr>{''.join(f'<td>{r * 37 + c * 411}' for c in range(8))}" for r in range(22))
BARS = "".join(
    f"<rect x={60 + 90 * n} y={500 - h} width=60 height={h} fill=#37b /><text x={70 + 90 * n} y=525>{2015 + n}</text>"
    for n, h in enumerate([120, 260, 210, 380, 440, 330])
)
CARD = f"<div style='float:left;width:28%;margin:1%;padding:1%;border:1px solid #ccc'><h3><a href=#>今日要闻</a></h3>{ZH}</div>"
SETTINGS = "无线网络 蓝牙 通知 声音 显示与亮度 电池 隐私 通用 关于本机".split()
PAGES = {
    "chinese-page": (
        (800, 1130),
        f"<body style='margin:80px;line-height:1.8'><h2>考察报告</h2>{f'<p>{ZH * 3}' * 6}",
    ),
    "english-page": (
        (800, 1130),
        f"<body style='margin:80px;font-family:serif'><h2>Minutes</h2>{f'<p>{EN * 5}' * 8}",
    ),
    "web-page": (
        (1280, 800),
        BAR.format("首页　新闻　体育　财经　<input value=搜索> <button>登录</button>") + CARD * 9,
    ),
    "chat": (
        (500, 900),
        "<body style='background:#eee'><center>小组</center>"
        + "".join(BUBBLE.format(*line) for line in CHAT),
    ),
    "code": (
        (1100, 750),
        f"<body style='background:#222;color:#9df'><xmp>{Path(__file__).with_name('measure.py').read_text()}</xmp>",
    ),
    "table": (
        (900, 700),
        f"<table border=1 cellspacing=0 width=100%><tr>{'<th>销量' * 8}{CELLS}</table>",
    ),
    "bar-chart": (
        (700, 700),
        f"<h3>年度销量</h3><svg width=650 height=540><path d='M40 0V500H640' fill=none stroke=#000 />{BARS}</svg>",
    ),
    "settings": (
        (500, 900),
        BAR.format("9:41　设置")
        + "".join(
            f"<p style='padding:14px;border-bottom:1px solid #ddd'>{s}<span style='float:right'>›</span>"
            for s in SETTINGS
        ),
    ),
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync".split()
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for name, ((width, height), html) in PAGES.items():
        with tempfile.TemporaryDirectory() as scratch:
            page = Path(scratch, "page.html")
            page.write_text(f"<meta charset=utf-8>{html}", "utf-8")
            own = [
                f"--user-data-dir={scratch}",
                f"--window-size={width},{height}",
                f"--screenshot={folder.resolve() / name}.png",
            ]
            subprocess.run(
                [shutil.which("chromium"), *flags, *own, page.as_uri()],
                check=True,
                capture_output=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
