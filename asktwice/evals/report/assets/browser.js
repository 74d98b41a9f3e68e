// The question browser. Text from a run enters the page only as text nodes, and only one page of rows exists at a time.
"use strict";

const PAGE_SIZE = 20;
const OUTCOMES = {
  "wrongly answered": "bad",
  "wrongly withheld": "bad",
  "wrongly edited": "bad",
  "rightly answered": "good",
  "rightly withheld": "good",
  "rightly edited": "good",
  answered: "",
  withheld: "",
  edited: "",
  error: "",
};
const SIGNS = { supported: "✓", contradicted: "✗", unsupported: "?", unchecked: "–" };

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// Every string is stored once, and rows hold its index.
const text = (index) => data.texts[index];
const rows = data.rows.map(([model, dataset, id, question, choices, gold, draft, plan, routes, decisions, ...context]) => (
  { model, dataset, id, question, choices, gold, draft, plan, routes, decisions, context }
));
let found = rows;
let start = 0;

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const tag = (label, tone) => element("span", `tag ${tone}`, label);

function decisionOf(row) {
  const decision = row.decisions[byId("method").selectedIndex];
  if (!decision) return null;
  const [outcome, doubt, reason, claims = [], given] = decision;
  return { outcome: text(outcome), doubt, reason: text(reason), claims, given: text(given) };
}

const fold = (title, ...children) => element("details", "fold", element("summary", "", title), ...children);

function claim([before, said, verdictAt, source, quote, doubt, truth]) {
  const verdict = text(verdictAt);
  const draft = element("div", "said", text(before), verdict && element("mark", "", text(said)));
  const evidence = verdict && element("div", "evidence",
    element("div", "", tag(`${SIGNS[verdict]} ${verdict}`, "verdict"), doubt !== null && ` doubt ${doubt.toFixed(2)}`,
      truth !== null && element("span", truth ? "truth" : "truth false", `labelled ${truth}`)),
    text(quote) && element("blockquote", "", element("small", "", text(source)), text(quote)));
  return element("div", `claim ${verdict}`, draft, evidence);
}

function sources([count, shown]) {
  if (count === undefined) return null;
  const title = `Context: ${count.toLocaleString("en")} source${count === 1 ? "" : "s"}`;
  return fold(shown.length < count ? `${title}, of which the first ${shown.length}` : title,
    ...shown.map(([name, body]) => element("blockquote", "", element("small", "", `Source ${text(name)}`), text(body))));
}

function route([name, answer, steps, note, objects, correct]) {
  const heading = element("h4", "", element("span", "", text(name)),
    objects !== null && tag(objects ? "objects" : "passes", ""),
    correct !== null && tag(correct ? "right" : "wrong", correct ? "good" : "bad"));
  const list = steps.map(([question, reply]) => element("li", "", element("small", "", text(question)), text(reply)));
  return element("div", "route", heading, list.length && element("ol", "", ...list),
    element("div", "answer", text(answer)), element("small", "", text(note)));
}

function inside(row) {
  const decision = decisionOf(row);
  const doubt = decision?.doubt == null ? "" : ` Doubt: ${decision.doubt.toFixed(2)}.`;
  const methods = row.decisions.map((made, index) =>
    made && tag(`${data.methods[index]}: ${text(made[0])}`, OUTCOMES[text(made[0])]));
  return element("div", "inside",
    text(row.choices) && element("p", "", `Choices: ${text(row.choices)}`),
    decision && element("p", "", decision.reason + doubt),
    decision?.claims.length && element("div", "claims", ...decision.claims.map(claim)),
    !decision?.claims.length && !row.routes.some(([name]) => text(name) === "direct")
      && element("blockquote", "given", element("small", "", "Draft"), text(row.draft)),
    decision?.given && element("blockquote", "given", element("small", "", "Given in its place"), decision.given),
    element("div", "routes", ...row.routes.map(route)),
    element("div", "tags", ...methods),
    sources(row.context),
    text(row.plan) && fold("Plan", element("pre", "", text(row.plan))));
}

function question(row) {
  const outcome = decisionOf(row)?.outcome;
  const facts = [
    text(row.draft) && `Draft: ${text(row.draft).replace(/^(.{160}).{20,}/su, "$1…")}`,
    text(row.gold) && `Gold: ${text(row.gold)}`,
    ...["model", "dataset"].filter((key) => !byId(key).parentNode.hidden).map((key) => text(row[key])),
  ];
  const summary = element("summary", "", element("span", "asked", text(row.question)),
    outcome && tag(outcome, OUTCOMES[outcome]), element("small", "", facts.filter(Boolean).join(" · ")));
  const node = element("details", "question", summary);
  summary.addEventListener("click", () => node.append(inside(row)), { once: true });
  return node;
}

function show(first) {
  start = first;
  const page = found.slice(start, start + PAGE_SIZE);
  const [from, to, total] = [start + 1, start + page.length, found.length].map((n) => n.toLocaleString("en"));
  byId("list").replaceChildren(...page.map(question));
  byId("found").textContent = found.length ? `${from} to ${to} of ${total}` : "No question matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_SIZE >= found.length;
}

function searchable(row) {
  const answers = row.routes.map(([, answer]) => answer);
  return row.searchable ??= [row.id, row.question, row.gold, row.draft, ...answers].map(text).join("\n").toLowerCase();
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [model, dataset, outcome] = ["model", "dataset", "outcome"].map((id) => byId(id).value);
  const method = byId("method").selectedIndex;
  found = rows.filter((row) =>
    (!model || row.model === Number(model))
    && (!dataset || row.dataset === Number(dataset))
    && (!outcome || text(row.decisions[method]?.[0]) === outcome)
    && words.every((word) => searchable(row).includes(word)));
  show(0);
}

function offer(id, options, least) {
  byId(id).append(...options.map(([label, value]) => new Option(label, value)));
  byId(id).parentNode.hidden = options.length < least;
}

for (const key of ["model", "dataset"]) {
  offer(key, [...new Set(rows.map((row) => row[key]))].map((index) => [text(index), index]), 2);
}
offer("method", data.methods.map((name) => [name, name]), 1);
const met = new Set(rows.flatMap((row) => row.decisions.map((made) => made && text(made[0]))));
const outcomes = Object.keys(OUTCOMES).filter((name) => name === "error" || met.has(name));
offer("outcome", data.methods.length ? outcomes.map((name) => [name[0].toUpperCase() + name.slice(1), name]) : [], 1);
byId("filters").addEventListener("input", filter);
byId("previous").addEventListener("click", () => show(start - PAGE_SIZE));
byId("next").addEventListener("click", () => show(start + PAGE_SIZE));
filter();
