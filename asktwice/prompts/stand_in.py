"""Made-up replies for dry runs and tests, from the `stand_in` template that each prompt has."""

import json
import re
from string import Template

from asktwice.digest import digest
from asktwice.prompts.library import Prompt


def stand_in(prompt: Prompt, asked: str, thing: str) -> str:
    """A reply to the user's turn `asked`, in which every answer is `thing`."""
    # The question's own words in another order pass the checks on a plan.
    words = " ".join(reversed(re.findall(r"\w+", asked.partition("\n")[0])))
    claims = re.findall(r"(?m)^(\d+)\. ", asked.rpartition("\nClaims:\n")[2])
    quote = " ".join(asked.partition("\n")[2].partition("\n</document>")[0].split()[:12])
    sentences = re.findall(r"(?m)^(\d+)\. .*?(\w+)\W*$", asked.rpartition("\nSentences:\n")[2])
    return Template(prompt.stand_in).substitute(
        thing=thing,
        answer="A" if "\n(A) " in asked else thing,
        words=words,
        answers=json.dumps(dict.fromkeys(re.findall(r"(?m)^(\w+)[^=\n]*= *qa_model", asked), thing)),
        verdicts="\n".join(f'{number}. supported: "{quote}"' for number in claims),
        facts="\n".join(f"{n}. How does the matter {_word(n + asked)} end? | {last}" for n, last in sentences),
        still_open="DONE" if asked.endswith("none") else f"2. Given {thing} {words} then?",
    )


def _word(text: str) -> str:
    """Another for each text, so that a dry run takes no two questions for one call."""
    return digest(text).translate(str.maketrans("0123456789", "ghijklmnop"))
