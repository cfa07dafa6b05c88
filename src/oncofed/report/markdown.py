"""The text and tables of a page as Markdown. Users' text stays text there too."""

import re
from collections.abc import Iterable

from oncofed.report.page import Block, Bullets, Code, Heading, Page, Paragraph, Table, Verdict, walk
from oncofed.report.wording import shown

# Marks that act anywhere, the colon of an address, and marks that act at the start of a line.
_MARKS = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[-+=](?![\d.])")


def markdown(page: Page) -> str:
    parts = [f"# {_text(page.kind)}: {_text(page.title)}"]
    for section in page.sections:
        parts += [f"## {_text(section.title)}", *map(_block, walk(section.blocks))]
    return "\n\n".join(parts) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"### {_text(block.text)}"
        case Paragraph():
            return _text(block.text)
        case Verdict():
            return f"**{_text(block.title)}** {_text(block.text)}"
        case Bullets():
            return "\n".join(f"- {_text(item)}" for item in block.items)
        case Code():
            return "\n".join(f"    {line}" for line in block.text.splitlines())
        case Table():
            rule = "|" + "".join("---:|" if numeric else "---|" for numeric in block.numeric())
            rows = map(_row, block.frame.astype(object).to_numpy())
            return "\n".join([_text(block.caption), "", _row(block.frame.columns), rule, *rows])
    raise TypeError(f"{type(block).__name__} has no Markdown form")


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(_text(shown(cell)) for cell in cells) + " |"


def _text(text: str) -> str:
    return _MARKS.sub(r"\\\g<0>", " ".join(text.split()))
