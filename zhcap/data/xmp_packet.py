"""An XMP packet: read and change its lists, and keep everything else as it is."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.dom import minidom
from xml.dom.minidom import Element
from xml.parsers.expat import ExpatError

from zhcap.errors import ZhcapError

DEFAULT_LANGUAGE = "x-default"
DUBLIN_CORE = "http://purl.org/dc/elements/1.1/"
MAX_XMP_BYTES = 64 << 20
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta>'.encode()
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Property(NamedTuple):
    prefix: str
    namespace: str
    name: str
    container: str  # RDF's Alt, Bag or Seq.


class Packet:
    def __init__(self, content: bytes | None = None) -> None:
        try:
            self._document = minidom.parseString(content or _EMPTY)
            (root,) = self._document.getElementsByTagNameNS(_RDF, "RDF")
        except (ExpatError, ValueError, LookupError, RecursionError) as error:
            raise ZhcapError("it is not XMP that zhcap can add to; move it away") from error
        self._blocks = _children(root, _RDF, "Description")
        if not self._blocks:
            self._blocks = [self._add(root, "rdf:Description")]
            self._blocks[0].setAttribute("xmlns:rdf", _RDF)
            self._blocks[0].setAttribute("rdf:about", "")

    def texts(self, field: Property) -> list[str]:
        return [text for _, text in self._items(field)]

    def translations(self, field: Property) -> dict[str, str]:
        return dict(self._items(field))

    def set_texts(self, field: Property, texts: Iterable[str]) -> None:
        self._replace(field, [("", text) for text in dict.fromkeys(texts)])

    def set_translations(self, field: Property, texts: Mapping[str, str]) -> None:
        self._replace(field, list(texts.items()))

    def to_bytes(self) -> bytes:
        return self._document.toxml("UTF-8") + b"\n"

    def _items(self, field: Property) -> list[tuple[str, str]]:
        """Languages and texts. A property may be stored as an attribute, a text or a list."""
        items = []
        for block in self._blocks:
            items.append(("", block.getAttributeNS(field.namespace, field.name)))
            for element in _children(block, field.namespace, field.name):
                for item in element.getElementsByTagNameNS(_RDF, "li") or [element]:
                    parts = (n.data for n in item.childNodes if isinstance(n, minidom.Text))
                    items.append((item.getAttribute("xml:lang"), "".join(parts)))
        return [(language or DEFAULT_LANGUAGE, text) for language, text in items if text.strip()]

    def _replace(self, field: Property, items: list[tuple[str, str]]) -> None:
        for block in self._blocks:
            if block.hasAttributeNS(field.namespace, field.name):
                block.removeAttributeNS(field.namespace, field.name)
            for element in _children(block, field.namespace, field.name):
                block.removeChild(element)
        if not items:
            return
        element = self._add(self._blocks[0], f"{field.prefix}:{field.name}", field.namespace)
        # The file may know these namespaces by other prefixes.
        element.setAttribute(f"xmlns:{field.prefix}", field.namespace)
        element.setAttribute("xmlns:rdf", _RDF)
        container = self._add(element, f"rdf:{field.container}")
        for language, text in items:
            item = self._add(container, "rdf:li")
            item.appendChild(self._document.createTextNode(_NOT_IN_XML.sub("", text)))
            if language:
                item.setAttribute("xml:lang", language)

    def _add(self, parent: Element, name: str, namespace: str = _RDF) -> Element:
        return parent.appendChild(self._document.createElementNS(namespace, name))


def read_xmp(path: Path) -> bytes:
    """Empty where there is no such sidecar."""
    if not os.path.lexists(path):
        return b""
    if not path.is_file() or path.stat().st_size > MAX_XMP_BYTES:
        raise ZhcapError(f"it is not a plain file of up to {MAX_XMP_BYTES >> 20} MB; move it away")
    return path.read_bytes()


def _children(parent: Element, namespace: str, name: str) -> list[Element]:
    return [e for e in parent.getElementsByTagNameNS(namespace, name) if e.parentNode is parent]
