"""XMP, from which photo managers take a description and keywords (Dublin Core's `subject`)."""

import re
from xml.dom import minidom
from xml.dom.minidom import Document, Element
from xml.parsers.expat import ExpatError

from zhcap.errors import ZhcapError

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_DC = "http://purl.org/dc/elements/1.1/"
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta>'.encode()
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def xmp_packet(description: str | None, keywords: list[str], old: bytes | None = None) -> bytes:
    """`old` with this description and these further keywords. Its ratings and edits stay."""
    try:
        document = minidom.parseString(old or _EMPTY)
        (root,) = document.getElementsByTagNameNS(_RDF, "RDF")
    except (ExpatError, ValueError, LookupError, RecursionError) as error:
        raise ZhcapError("it is not XMP that zhcap can add to; move it away") from error
    blocks = _children(root, _RDF, "Description")
    had = [text for block in blocks for text in _take(block, "subject")]
    if description:
        for block in blocks:
            _take(block, "description")
    if not blocks:
        blocks = [_add(document, root, "rdf:Description")]
        blocks[0].setAttribute("rdf:about", "")
    if description:
        # Readers show the default language, whatever their own is.
        (item,) = _add_list(document, blocks[0], "dc:description", "rdf:Alt", [description])
        item.setAttribute("xml:lang", "x-default")
    _add_list(document, blocks[0], "dc:subject", "rdf:Bag", list(dict.fromkeys(had + keywords)))
    return document.toxml("UTF-8") + b"\n"


def _children(parent: Element, namespace: str, name: str) -> list[Element]:
    return [e for e in parent.getElementsByTagNameNS(namespace, name) if e.parentNode is parent]


def _take(block: Element, name: str) -> list[str]:
    """Remove a property, which may be an attribute, a text or a list, and return its texts."""
    texts = [block.getAttributeNS(_DC, name)]
    if block.hasAttributeNS(_DC, name):
        block.removeAttributeNS(_DC, name)
    for element in _children(block, _DC, name):
        for item in element.getElementsByTagNameNS(_RDF, "li") or [element]:
            texts.append("".join(n.data for n in item.childNodes if isinstance(n, minidom.Text)))
        block.removeChild(element)
    return [text for text in texts if text.strip()]


def _add(document: Document, parent: Element, name: str) -> Element:
    return parent.appendChild(document.createElement(name))


def _add_list(
    document: Document, block: Element, name: str, kind: str, texts: list[str]
) -> list[Element]:
    field = _add(document, block, name)
    field.setAttribute("xmlns:dc", _DC)  # The file may know these by other prefixes.
    field.setAttribute("xmlns:rdf", _RDF)
    container = _add(document, field, kind)
    items = [_add(document, container, "rdf:li") for _ in texts]
    for item, text in zip(items, texts, strict=True):
        item.appendChild(document.createTextNode(_NOT_IN_XML.sub("", text)))
    return items
