"""The benchmark that sets a model's own plans against verified ones."""

from asktwice.state.items import Item
from asktwice.store import Store
from benchmarks.own_plans import count_outcomes, count_plans, paired_accuracy, run_both
from tests.support import FakeModel, Script

VERIFIED = "1. Who wrote {book}?\n2. In which city was #1 born?"
WRITTEN = {
    "Dracula": VERIFIED.format(book="Dracula"),
    "Ulysses": "1. In which city was James Joyce, of Ulysses, born?",
    "Molloy": "Let me think about it.",
}


def test_a_leak_and_a_failed_plan_are_counted_against_the_written_plans(tmp_path):
    items = tuple(
        Item(book, f"In which city was the author of {book} born?", ("Dublin",), VERIFIED.format(book=book))
        for book in WRITTEN
    )
    replies = {
        "plan": lambda seen: next(plan for book, plan in WRITTEN.items() if book in seen.last),
        "subquestion": lambda seen: "James Joyce" if seen.last.startswith("Who wrote Ulysses") else None,
    }
    run_both(items, tmp_path, models=FakeModel(script=Script(replies=replies)), progress=False)

    with Store(tmp_path) as store:
        assert count_plans(store) == {
            "No plan": 1,
            "First reply parses": 2,
            "Sent back with a complaint": 1,
            "Kept with a fault": 1,
            "Holds an answer": 1,
            "As many steps as the verified plan": 1,
        }
        verified, written = count_outcomes(store, "verified"), count_outcomes(store, "written")
        assert (verified["Failed"], verified["Incremental right"], verified["Right answers kept"]) == (0, 3, 3)
        assert (written["Failed"], written["Incremental right"], written["Right answers kept"]) == (1, 2, 2)
        assert paired_accuracy(store)["Change in accuracy, points"] == -33.3
