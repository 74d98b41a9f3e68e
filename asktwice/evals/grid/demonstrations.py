"""Keeps the questions under evaluation out of the prompts, where they would come with their answers."""

from collections.abc import Sequence

from asktwice.errors import InputError
from asktwice.evals.datasets import Dataset
from asktwice.prompts.examples import bundled_demonstrations, bundled_idk_demonstrations
from asktwice.state.demonstrations import Demonstration, IdkDemonstration
from asktwice.state.options import Options


def held_apart(options: Options, dataset: Dataset, *, compact: bool) -> Options:
    """The options, less any demonstration, bundled or the caller's, that is one of the dataset's questions."""
    asked = {_plain(item.question) for item in dataset.items}
    in_use: dict[str, Sequence[Demonstration | IdkDemonstration]] = {
        "demonstrations": options.demonstrations or bundled_demonstrations(compact=compact),
        "idk_demonstrations": options.idk_demonstrations or bundled_idk_demonstrations(),
    }
    for setting, shown in in_use.items():
        kept = tuple(
            each
            for each in shown
            if not any(_plain(text) in asked for text in (each.question, getattr(each, "open_question", None)) if text)
        )
        if not kept:
            raise InputError(f"All the {setting} are questions of {dataset.name}. Give some that are not.")
        if len(kept) < len(shown):
            options = options.model_copy(update={setting: kept})
    return options


def _plain(question: str) -> str:
    return "".join(filter(str.isalnum, question.casefold()))
