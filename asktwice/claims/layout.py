"""Reads a draft's markdown as blocks of whole lines, which together are the draft.

It is looser than CommonMark, as models are: "•" starts an item, indented text is not code, and a line is a block of
its own unless it carries on a sentence.
"""

import re
from dataclasses import dataclass
from string import ascii_letters
from typing import Literal

Kind = Literal["blank", "rule", "code", "wrapper", "heading", "header", "row", "item", "text"]

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_PREFIX = re.compile(
    r"(?P<indent>(?:[ \t]*+>(?=[ >\r\n]))*+[ \t]*+)"
    r"(?:(?P<hashes>#{1,6})[ \t]++)?"
    r"(?P<marker>(?:(?:[-*+]|(?:\*\*)?(?:Step )?\(?(?P<number>[0-9]{1,3})(?:[.)]|(?<=p \d):|(?<=p \d\d):)(?:\*\*)?"
    r"|[a-z]\))[ \t]++|[•◦▪][ \t]*+|(?P<chinese>[0-9]{1,3})(?:[、）]|\.(?=[\u4e00-\u9fff])))"
    r"(?:\[[ xX]\] )?(?=\S))?"
)
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}+")
# Models put prose in such a fence, so what it holds is read as any other text.
_WRAPPER = re.compile(r"`{3,}+(?:markdown|md)")
_RULE = re.compile(r"(?:[-*_=][ \t]*+){3,}+")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]++")
_BOLD = re.compile(r"(\*\*|__)[^*_]{1,80}(?<![.!?。])\1:?")
_OPEN_END = re.compile(r"[\w,]")


@dataclass
class Block:
    """`draft[start:end]`, whose words run from `body` to `stop`: after any marker, and before the line's end.

    `depth` is a heading's level, and otherwise the indent. `number` is where an item's or a heading's number stands.
    """

    kind: Kind
    start: int
    body: int
    stop: int
    end: int
    depth: int = 0
    number: tuple[int, int] | None = None


def read_blocks(draft: str) -> list[Block]:
    blocks: list[Block] = []
    fence = wrapper = ""
    for line in _LINE.finditer(draft):
        block = _read_line(draft, *line.span())
        words = draft[block.body : block.stop]
        last = blocks[-1] if blocks else Block("blank", 0, 0, 0, 0)
        if fence:
            last.stop, last.end = block.stop, block.end
            if words.startswith(fence) and not words.strip(fence[0]):
                fence = ""
        elif _WRAPPER.fullmatch(words) or (wrapper and words == wrapper):
            wrapper, block.kind = "" if words == wrapper else words.rstrip(ascii_letters), "wrapper"
            blocks.append(block)
        elif opening := _FENCE.match(words):
            fence, block.kind = opening[0], "code"
            blocks.append(block)
        elif last.kind in ("text", "row") and _TABLE_RULE.fullmatch(words):
            last.kind, last.end = "header", block.end
        elif last.kind == "text" and block.kind == "rule" and _is_underlined(draft[last.body : last.stop], words):
            last.kind, last.depth, last.end = "heading", 1 if words[0] == "=" else 2, block.end
        elif block.kind == "text" and last.kind in ("header", "row") and "|" in words:
            block.kind = "row"
            blocks.append(block)
        elif block.kind == "text" and last.kind in ("text", "item") and _carries_on(draft, last, block):
            last.stop, last.end = block.stop, block.end
        else:
            blocks.append(block)
    return blocks


def _read_line(draft: str, start: int, end: int) -> Block:
    line = draft[start:end]
    prefix = _PREFIX.match(line)
    assert prefix  # Every part of it is optional.
    body, depth = prefix.end(), len(prefix["indent"].expandtabs(4))
    if prefix["marker"] and prefix["marker"].count("**") == 1:
        body = prefix.start("marker")  # The emphasis goes on past the number, and must stay whole.
    words = line[body:].rstrip()
    block = Block("text", start, start + body, start + body + len(words), end, depth)
    for group in ("number", "chinese"):
        if prefix[group]:
            block.number = start + prefix.start(group), start + prefix.end(group)
    if not words:
        block.kind = "blank"
    elif _RULE.fullmatch(line.strip()):
        block.kind, block.body = "rule", start + prefix.end("indent")
    elif prefix["hashes"]:
        block.kind, block.depth = "heading", len(prefix["hashes"])
    elif _BOLD.fullmatch(words) and body == prefix.end("indent"):
        block.kind, block.depth = "heading", 7
    elif prefix["marker"]:
        block.kind = "item"
    elif words[0] == words[-1] == "|":
        block.kind = "row"
    return block


def _is_underlined(words: str, rule: str) -> bool:
    return set(rule) in ({"="}, {"-"}) and len(words) <= 60 and words[-1].isalpha()


def _carries_on(draft: str, last: Block, block: Block) -> bool:
    """Whether the line was broken in the middle of a sentence."""
    return bool(_OPEN_END.match(draft[last.stop - 1])) and draft[block.body].islower()
