"""Parsers raise only our own errors, and input past a limit is refused before it costs memory or time."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktwice import AskTwiceError
from asktwice.state.policy import Policy
from benchmarks.parsers import PARSERS, shapes, text_of


@pytest.mark.parametrize("name", PARSERS)
def test_repetitive_text_is_read_or_refused_with_our_own_error(name):
    crashes = []
    for shape in shapes(150):
        try:
            with suppress(AskTwiceError):
                PARSERS[name](text_of(shape, 600))
        except Exception as error:
            crashes.append((shape, error))
    assert crashes == []


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.dictionaries(st.sampled_from(list(Policy.model_fields)), json_values, max_size=5))
def test_any_incomplete_policy_is_refused_with_our_own_error(tmp_path_factory, fields):
    file = tmp_path_factory.getbasetemp() / "fuzzed-policy.json"
    file.write_text(json.dumps({"format": "asktwice-policy", "version": 1, **fields}))
    with pytest.raises(AskTwiceError, match="policy"):
        Policy.read(file)


PAST_THE_LIMITS = """
import json, os, resource
from asktwice import AskTwiceError, build_regime
from tests.support import QUESTION, FakeModel, Script

def refusal(reply="x", regime="incremental", **given):
    script = Script(replies={"*": reply})
    try:
        trace = build_regime(regime, FakeModel(script=script)).invoke({"question": QUESTION, **given})["trace"]
    except AskTwiceError as error:
        return str(error), len(script.seen)
    return trace["error"], len(script.seen)

refusal(plan="1. Warm up?")
# RLIMIT_DATA counts what is allocated, and unlike RLIMIT_AS not the address space that threads merely reserve.
used = int(open("/proc/self/statm").read().split()[5]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_DATA, (used + 400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(os.times()[:2])) + 10,) * 2)

steps = "".join(f"{number}. Step {number}?\\n" for number in range(1, 11))
print(json.dumps({
    "limit is 8,000": refusal(question="x" * 50_000_000),
    "limit is 20,000": refusal(plan="1. Step?\\n" * 5_000_000),
    "more than 40 steps": refusal(plan="".join(f"{number}. Step?\\n" for number in range(1, 1000))),
    "Line 1": refusal(plan="a: " + "list[" * 3000 + "str" + "]" * 3000 + ' = qa_model("Who?")'),
    "limit is 12": refusal("; ".join("abcdefghij"), plan=steps + "11. #1 #2 #3 #4 #5 #6 #7 #8 #9 #10?"),
    "200,000 characters": refusal("x" * 50_000_000, "direct"),
    "could not be read": refusal('{"answer":' * 15_000 + "}", "assistive", plan="1. Step?"),
}))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps on memory and time are set through Linux's rlimits")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    output = subprocess.check_output([sys.executable, "-c", PAST_THE_LIMITS], cwd=Path(__file__).parent.parent)
    refusals = json.loads(output)
    assert [message for expected, (message, _) in refusals.items() if expected not in message] == []
    assert [calls for _, calls in refusals.values()] == [0, 0, 0, 0, 10, 1, 2]
