"""The merges that built a token: it lies on top, and under each token lie its two parts."""

from __future__ import annotations

from typing import NamedTuple

from tokenloom.views.characters import text_html


class Node(NamedTuple):
    id: int
    text: str
    parts: tuple[Node, ...] = ()


def tree_html(root: Node) -> str:
    return f'<div class="tl-tree" role="group" aria-label="Merges">{_node_html(root, 0)}</div>'


def _node_html(node: Node, depth: int) -> str:
    parts = "".join(_node_html(part, depth + 1) for part in node.parts)
    tone = f"tl-tone{depth % 5}" if parts else "tl-plain"
    return (
        f'<div class="tl-node"><span class="{tone}" data-token="{node.id}" title="id {node.id}">'
        f"{text_html(node.text, whitespace=True)}</span>{parts}</div>"
    )
