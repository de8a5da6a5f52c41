"""HTML as a tree, whose serialiser escapes every text, so that no caption can become markup."""

from xml.etree.ElementTree import Element


def tag(name: str, *children: Element | str | None, **attributes: str) -> Element:
    """`name` may end in a class, as in "td.number". Children that are None are left out."""
    kind, _, style = name.partition(".")
    element = Element(kind, attributes | ({"class": style} if style else {}))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element
