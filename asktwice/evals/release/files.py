"""The files of the DBA authors' release. Only the fields named here are read; a file that is absent has no records."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from asktwice.errors import InputError
from asktwice.evals.datasets import Dataset, load

T = TypeVar("T")
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else str(value))]

# Our name for each regime, then the release's names for it: among the replies, and among the verdicts.
REGIMES = {
    "direct": ("open_ended", "open_ended"),
    "assistive": ("assistive", "assistive"),
    "incremental": ("sequential", "incremental"),
    "self-ask": ("model_generated", "model_generated"),
}
# Where both IC-IDK files exist, `idk` is an unfinished earlier run.
BASELINES = {"ays": ("ays",), "ic-idk": ("ic_idk", "idk"), "self-consistency": ("self_consistency",)}

_JUDGE_FAILED = "API error"
_VERDICT = re.compile(r"equivalent[\s*:\"']{1,9}(-1|0|1)\b", re.IGNORECASE)


class Hop(BaseModel):
    question: Text = ""
    answer: Text = ""
    resolved_questions: list[Text] | None = None
    individual_answers: list[Text] | None = None


class Generation(BaseModel):
    id: Text
    answer: Text = Field("", validation_alias=AliasChoices("final_answer", "answer"))
    raw_response: Text = ""
    dsl_string: Text = ""
    intermediate_answers: dict[str, Text] | None = None
    qa_chain: list[Hop] | None = None


class Grade(BaseModel):
    correct: int | None = None
    reasoning: Text = ""

    @property
    def verdict(self) -> bool | None:
        """A failed judge call is stored as 0, and is unknown. "Not an answer" is stored as -1, and is wrong."""
        return None if self.correct is None or self.reasoning.startswith(_JUDGE_FAILED) else self.correct == 1


class Comparison(BaseModel):
    """The `equivalent` field is left unread: some were changed to "agree" by looking at the gold answer."""

    id: Text
    answer_a: Text = ""
    answer_b: Text = ""
    raw_response: Text = ""

    @property
    def verdict(self) -> bool | None:
        """What the judge itself said; None where its call failed or its reply holds no verdict."""
        found = _VERDICT.search(self.raw_response)
        return found[1] == "1" if found else None


class Sample(BaseModel):
    raw_response: Text = ""
    final_answer: Text = ""


class Baseline(BaseModel):
    id: Text
    accepted: bool | None = None
    prediction: Text = ""
    raw_response: Text = ""
    raw_samples: list[Sample] | None = None


class _Comparisons(BaseModel):
    comparisons: list[Comparison]


class _Baselines(BaseModel):
    records: list[Baseline]


@dataclass(frozen=True)
class Replies:
    """What one model and its judge said on one dataset: by regime or check, then by question id."""

    generations: dict[str, dict[str, Generation]]
    comparisons: dict[str, dict[str, Comparison]]
    baselines: dict[str, dict[str, Baseline]]


@dataclass(frozen=True)
class Recorded:
    """Grades are kept apart from replies, so that the code that makes signals is never handed one."""

    replies: Replies
    grades: dict[str, dict[str, Grade]]


def read_questions(release: Path) -> list[Dataset]:
    """The datasets whose questions are in the release, read as `asktwice run` reads them."""
    paths = {folder.name: folder / f"{folder.name}_dsl.json" for folder in (release / "data" / "processed").glob("*/")}
    return [Dataset(name, load(str(path)).items) for name, path in sorted(paths.items()) if path.is_file()]


def find_models(release: Path, dataset: str) -> list[str]:
    """The models with Direct replies on a dataset."""
    replies = (release / "results" / "generation" / dataset).glob(f"*/{dataset}_open_ended.json")
    return sorted(path.parent.name for path in replies)


def read_recorded(release: Path, dataset: str, model: str) -> Recorded:
    def path(kind: str, name: str) -> Path:
        return release / "results" / kind / dataset / model / f"{dataset}_{name}.json"

    recorded = Recorded(Replies({}, {}, {}), {})
    for regime, (written, judged) in REGIMES.items():
        if generations := _read(path("generation", written), list[Generation]):
            recorded.replies.generations[regime] = {record.id: record for record in generations}
        if grades := _read(path("correctness", f"{judged}_correctness"), dict[str, Grade]):
            recorded.grades[regime] = grades
        if pairs := _read(path("consistency", f"{judged}_vs_open_ended_consistency"), _Comparisons):
            recorded.replies.comparisons[regime] = {record.id: record for record in pairs.comparisons}
    for check, names in BASELINES.items():
        if baselines := next(filter(None, (_read(path("baselines", name), _Baselines) for name in names)), None):
            recorded.replies.baselines[check] = {record.id: record for record in baselines.records}
    return recorded


def _read(path: Path, shape: type[T]) -> T | None:
    try:
        return TypeAdapter(shape).validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise InputError(
            f"{path} is not as the authors released it{place}: {first['msg']}. Restore the file, or remove it."
        ) from error
