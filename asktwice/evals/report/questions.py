"""The data behind the page's question browser. `assets/browser.js` unpacks these rows by position."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asktwice.evals.report.drafts import Piece, pieces
from asktwice.state.items import Item
from asktwice.state.records import Decision, PlanRecord, Signal, Trace
from asktwice.store import Finding, Result, Store

# A runaway reply would swell the page; the store and `asktwice export` keep it whole.
MAX_CHARACTERS = 4000
MAX_SOURCES = 20

_OUTCOMES = {
    ("answered", True): "rightly answered",
    ("answered", False): "wrongly answered",
    ("answered", None): "answered",
    ("abstained", True): "wrongly withheld",
    ("abstained", False): "rightly withheld",
    ("abstained", None): "withheld",
    ("edited", True): "wrongly edited",
    ("edited", False): "rightly edited",
    ("edited", None): "edited",
}


class _Texts(dict[str | None, int]):
    """Numbers each string as it is first looked up, so that the page holds it once."""

    def __missing__(self, text: str | None) -> int:
        self[text] = len(self)
        return self[text]


class _Made(NamedTuple):
    """One method's decision. `given` is what it released in place of the draft."""

    outcome: str
    doubt: float | None
    reason: str
    claims: list[Piece]
    given: str | None = None

    def row(self, texts: _Texts) -> list[object]:
        claims = [[*(texts[text] for text in piece[:5]), *piece[5:]] for piece in self.claims]
        more = [claims, texts[self.given]] if claims or self.given else []
        return [texts[self.outcome], self.doubt, texts[self.reason], *more]


@dataclass
class _Question:
    """One model's results on one question. Methods share their routes, so each is kept once."""

    draft: str | None = None
    plan: PlanRecord | None = None
    traces: dict[str, Trace] = field(default_factory=dict)
    signals: dict[str, Signal] = field(default_factory=dict)
    correct: dict[str, bool | None] = field(default_factory=dict)
    decisions: dict[str, _Made] = field(default_factory=dict)

    def add(self, result: Result, item: Item) -> None:
        record, name = result.record, result.label.name
        if isinstance(record, Finding):
            return
        self.plan = self.plan or record.plan
        if not isinstance(record, Decision):
            self.traces.setdefault(name, record)
            self.correct[name] = result.grade.correct
            return
        self.draft = self.draft or record.draft
        self.traces = record.traces | self.traces
        self.signals |= {signal.check: signal for signal in record.signals if not signal.claims}
        if result.grade.correct is not None and item.draft is None:
            self.correct["direct"] = result.grade.correct
        claims = list(pieces(record, item))
        if record.status == "error":
            self.decisions[name] = _Made("error", None, record.reason, claims)
        elif item.gold and result.grade.correct is None:
            self.decisions[name] = _Made("error", None, result.grade.error or "The draft was not graded.", claims)
        else:
            given = record.answer if result.is_edited else None
            outcome = _OUTCOMES["edited" if given else record.status, result.grade.correct]
            self.decisions[name] = _Made(outcome, record.doubt, record.reason, claims, given)

    def routes(self, texts: _Texts) -> list[list[object]]:
        routes: list[list[object]] = []
        for name in sorted(self.signals | self.traces, key=lambda name: (name != "direct", not self._asks(name), name)):
            trace, signal = self.traces.get(name), self.signals.get(name)
            notes = [trace.error or "", "Declined." if trace.declined else "", *trace.notes] if trace else []
            answer = trace.answer if trace else None
            if signal and not self._asks(name):
                notes.insert(0, f"{signal.detail.rstrip('.')}.")
            steps = [[texts[question], texts[reply]] for question, reply in self._steps(name)]
            note, objects = " ".join(filter(None, notes)), signal.objects if signal else None
            routes.append([texts[name], texts[answer], steps, texts[note], objects, self.correct.get(name)])
        return routes

    def _asks(self, name: str) -> bool:
        """Whether a route is a regime, which goes next to Direct and whose answer speaks for itself."""
        return name in self.correct or any(question for question, _ in self._steps(name))

    def _steps(self, name: str) -> list[tuple[str, str]]:
        return [(step.question, step.answer) for step in self.traces[name].steps] if name in self.traces else []


def question_data(store: Store) -> dict[str, Any]:
    """A row for each model and question, with every string replaced by its index in `texts`."""
    labels = [series.label for series in store.series()]
    methods = list(dict.fromkeys(label.name for label in labels if label.kind == "method"))
    # A turn has one decision, whichever method made it.
    merged = store.is_log and len(methods) > 1
    methods = ["the gate"] if merged else methods
    texts = _Texts()
    rows = []
    for model, dataset in dict.fromkeys((label.model, label.dataset) for label in labels):
        items = {item.id: item for item in store.items(dataset)}
        questions = {item_id: _Question() for item_id in items}
        for result in store.results(model=model, dataset=dataset):
            questions[result.id].add(result, items[result.id])
        for item, found in zip(items.values(), questions.values(), strict=True):
            if not (found.traces or found.decisions):
                continue
            plan = found.plan.text if found.plan else None
            facts = (model, dataset, item.id, item.question, "; ".join(item.choices), "; ".join(item.gold))
            made = {methods[0] if merged else name: decision.row(texts) for name, decision in found.decisions.items()}
            numbered = [texts[fact] for fact in (*facts, found.draft, plan)]
            rows.append(
                [*numbered, found.routes(texts), [made.get(method) for method in methods], *_context(item, texts)]
            )
    return {"methods": methods, "rows": rows, "texts": [_shortened(text or "") for text in texts]}


def _context(item: Item, texts: _Texts) -> list[object]:
    """How many sources there are and the first of them, or nothing for a question from memory."""
    if item.context is None:
        return []
    return [len(item.context), [[texts[source.name], texts[source.text]] for source in item.context[:MAX_SOURCES]]]


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}… (cut short)"
