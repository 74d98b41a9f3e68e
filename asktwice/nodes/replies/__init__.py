"""Readers for what models write. Each returns what was meant or raises Unreadable, and never guesses.

An answer is marked by a label, a LaTeX box, an <answer> tag or a JSON field, and "Final answer:" outranks "Answer:".
One value, list or sentence also counts, alone or with its explanation. Unmarked prose, several answers and an answer
that is taken back are unreadable.
"""

from asktwice.nodes.replies.answers import read_answer
from asktwice.nodes.replies.choices import find_choice, read_choice
from asktwice.nodes.replies.markup import Unreadable, without_thinking
from asktwice.nodes.replies.statements import read_line
from asktwice.nodes.replies.steps import read_json_answers, read_pairs, read_subquestions, read_thoughts
from asktwice.nodes.replies.verdicts import read_rank, read_verdict

__all__ = [
    "Unreadable",
    "find_choice",
    "read_answer",
    "read_choice",
    "read_json_answers",
    "read_line",
    "read_pairs",
    "read_rank",
    "read_subquestions",
    "read_thoughts",
    "read_verdict",
    "without_thinking",
]
