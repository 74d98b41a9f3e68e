"""Redraws the graphs in graphs.md from the compiled code. Run from the project's root: python docs/draw_graphs.py"""

import re
from pathlib import Path

from asktwice import build_gate, build_regime
from asktwice.graphs.regimes import REGIMES

PAGE = Path(__file__).with_name("graphs.md")
MODEL = "openai:never-called@http://127.0.0.1"
GROUPS = ("drafted", "decomposed")


def draw(name):
    """A regime in full; a gate with its branches opened one level, so that each regime is one box."""
    graph = build_regime(name, MODEL) if name in REGIMES else build_gate(MODEL, name)
    groups = {each: inner.get_graph() for each, inner in graph.get_subgraphs() if each.endswith(GROUPS)}
    lines = ["flowchart LR"]
    for group, inner in groups.items():
        lines += [f"  subgraph {group}", "    direction LR", *(f"    {edge}" for edge in edges(inner, group)), "  end"]
    return "\n".join([*lines, *(f"  {edge}" for edge in edges(graph.get_graph(), groups=groups))])


def edges(graph, prefix="", groups=()):
    def node(name):
        return name if name in groups else f"{prefix}_{name.replace('-', '_')}[{name}]".lstrip("_")

    return [
        f"{node(edge.source)} {'-.->' if edge.conditional else '-->'} {node(edge.target)}"
        for edge in sorted(graph.edges, key=lambda edge: (edge.source, edge.target))
        if not (edge.source.startswith("__") or edge.target.startswith("__"))
    ]


def redrawn(page):
    block = r"(?s)<!-- graph: (\S+) -->\n```mermaid\n.*?```"
    return re.sub(block, lambda found: f"<!-- graph: {found[1]} -->\n```mermaid\n{draw(found[1])}\n```", page)


if __name__ == "__main__":
    PAGE.write_text(redrawn(PAGE.read_text("utf-8")), "utf-8")
