// The page's own words, in Chinese and in English.

const WORDS = {
  motto: ["用中文描述照片", "Describe photos in Chinese"],
  otherLanguage: ["English", "中文"],
  choose: ["选择照片", "Choose photos"],
  orDrop: ["也可以把照片拖到这里，或直接粘贴", "or drop them here, or paste them"],
  traditional: ["繁体字", "Traditional characters"],
  working: ["正在处理…", "Working…"],
  keywords: ["关键词（点击查看热力图）", "Keywords (press one for its heat map)"],
  include: ["必须包含的词", "Words to require"],
  exclude: ["不得包含的词", "Words to forbid"],
  again: ["重新描述", "Caption again"],
  correction: ["修正描述", "Correct the caption"],
  save: ["保存修正", "Save correction"],
  saved: ["修正已保存在此浏览器中。", "The correction is saved in this browser."],
  withdrawn: ["修正已撤回。", "The correction is withdrawn."],
  remove: ["移除", "Remove"],
  reallyRemove: ["这张照片的修正也会被删除。继续吗？", "This photo's correction will go too. Remove it?"],
  export: ["导出修正", "Export corrections"],
  exported: [
    "解压后运行：zhcap train --init builtin --data corrections",
    "Unzip it, then run: zhcap train --init builtin --data corrections",
  ],
  searchFor: ["搜索已索引的照片", "Search the indexed photos"],
  search: ["搜索", "Search"],
  poorMatch: ["没有很匹配的照片，以下是最接近的。", "Nothing matches well; these are the nearest."],
  emptyIndex: ["索引是空的。", "The index is empty."],
  token: ["此服务器需要访问令牌", "This server needs its token"],
  unlock: ["进入", "Enter"],
  failed: ["未能完成：", "That did not work: "],
  unreadable: ["无法描述这个文件：", "This file cannot be described: "],
  tooLarge: ["文件太大：", "Too large: "],
  wrongToken: ["令牌缺失或不正确。", "The token is missing or wrong."],
  unreachable: [
    "连接不到服务器，或读不到这个文件。请确认 zhcap serve 仍在运行。",
    "The server or the file cannot be reached. Check that zhcap serve is still running.",
  ],
  notAPhoto: ["请拖入照片文件；本页面不会打开网址。", "Drop a photo's file; this page opens no links."],
};

// The server gives its reasons in English. These are the ones that the page can lead to.
const REASONS = [
  [/^the file is empty/, "文件是空的。"],
  [/^the file is not a/, "它不是 JPEG、PNG、WebP、GIF、TIFF、BMP、HEIC 或 AVIF 照片。"],
  [/^the file is cut short/, "文件不完整或已损坏。"],
  [/^the image is blank/, "图片是空白的。"],
  [/^the photo has more than (\d+) megapixels/, "照片超过 $1 百万像素，请先缩小。"],
  [/^the upload is over (\d+) MB/, "一次最多上传 $1 MB。"],
  [/^a word to include or exclude, or a name, must have 1 to (\d+)/, "每个词最多 $1 个字。"],
  [/^at most (\d+) words can be included/, "最多只能指定 $1 个必须包含的词。"],
  [/^(.+) is both included and excluded/, "“$1”不能既必须包含又不得包含。"],
  [/^the query is empty/, "请描述要找的照片，例如“雪地里的两只狗”。"],
  [/^the query has [\d,]+ characters, and the limit is (\d+)/, "搜索内容最多 $1 个字。"],
];

const preferred = navigator.language.startsWith("zh") ? "zh" : "en";
let language = localStorage.getItem("language") ?? preferred;

export function word(key) {
  return WORDS[key]?.[language === "zh" ? 0 : 1] ?? "";
}

function message({ text, detail = "" }) {
  const [pattern, chinese] = REASONS.find(([pattern]) => pattern.test(detail)) ?? [];
  if (language !== "zh" || !pattern) return word(text) + detail;
  return word(text) + detail.match(pattern)[0].replace(pattern, chinese);
}

/** Fill in each element that names its words in `data-text`. */
export function translate(root = document) {
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  for (const element of root.querySelectorAll("[data-text]")) {
    element.textContent = message(element.dataset);
  }
}

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
  translate();
}

/** Show a message in a note; with no key, clear it. */
export function say(note, key = "", detail = "") {
  Object.assign(note.dataset, { text: key, detail });
  note.textContent = message(note.dataset);
  note.classList.remove("error");
}

export function complain(note, error) {
  say(note, error.key ?? "failed", error.message);
  note.classList.add("error");
}

export function copyOf(templateId) {
  const copy = document.getElementById(templateId).content.firstElementChild.cloneNode(true);
  translate(copy);
  return copy;
}
