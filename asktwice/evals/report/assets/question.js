// One question of the list. Text from a run enters the page only as text nodes.

const data = JSON.parse(byId("data").textContent);
// Every string is stored once, and rows hold its index.
const text = (index) => data.texts[index] ?? "";
const SIGNS = { supported: "✓", contradicted: "✗", unsupported: "?", unchecked: "–" };
const TONES = { rightly: "good", wrongly: "bad", check: "warn", grading: "warn" };

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const link = (choices, className, label) => Object.assign(element("a", className, label), { href: addressOf(choices) });
const toneOf = (outcome) => `tag ${TONES[outcome.split(" ")[0]] ?? ""}`;
const tag = (label, tone = "") => element("span", `tag ${tone}`, label);
const fold = (title, ...children) => element("details", "fold", element("summary", "", title), ...children);
const fact = (name, value) => value && element("span", "", `${name}: `, element("bdi", "", value));
const quoted = (title, body, className = "") =>
  element("blockquote", className, element("small", "text", title), element("div", "text", body));
const keyOf = (row) => `${text(row.dataset)}/${text(row.id)}`;

function outcomeOf(row, method, strict) {
  const [own, atTarget] = row.decisions[method] ?? [];
  return own === undefined ? "not run" : text(strict ? atTarget : own);
}

function claim([before, said, verdictAt, source, quote, doubt, truth]) {
  const verdict = text(verdictAt);
  const draft = element("div", "said text", text(before), verdict && element("mark", "", text(said)));
  const evidence = verdict && element("div", "evidence",
    element("div", "", tag(`${SIGNS[verdict]} ${verdict}`), doubt !== null && ` doubt ${doubt.toFixed(2)}`,
      truth !== null && element("span", truth ? "truth" : "truth false", `labelled ${truth}`)),
    text(quote) && quoted(text(source), text(quote)));
  return element("div", `claim ${verdict}`, draft, evidence);
}

function sources([count, shown]) {
  if (count === undefined) return null;
  const title = `Context: ${count.toLocaleString("en")} source${count === 1 ? "" : "s"}`;
  return fold(shown.length < count ? `${title}, of which the first ${shown.length}` : title,
    ...shown.map(([name, body]) => quoted(`Source ${text(name)}`, text(body))));
}

function card(title, tags, line, steps, answer, note) {
  const list = steps.map(([asked, reply]) => element("li", "text", element("small", "text", text(asked)), text(reply)));
  return element("div", "route", element("h4", "", element("span", "", title), ...tags), element("small", "", line),
    list.length && element("ol", "", ...list), element("div", "answer text", text(answer)),
    element("small", "text", text(note)));
}

function route(model, [name, answer, steps, note, objects, correct]) {
  const tags = [
    objects !== null && tag(objects ? "objects" : "passes"),
    correct !== null && tag(correct ? "right" : "wrong", correct ? "good" : "bad"),
  ];
  return card(text(name), tags, model.routes[text(name)], steps, answer, note);
}

function probe(model, [regime, name, found, , trials]) {
  const cards = trials.map(([change, outcome, answer, steps, note]) =>
    card(text(change), [tag(text(outcome))], "", steps, answer, note));
  return fold(`${text(regime)}, ${text(name)}: ${text(found)}`,
    element("p", "note", model.routes[text(name)]), element("div", "routes", ...cards));
}

function reasonOf(row, { method, strict, model }) {
  const [own, atTarget, doubt, reason] = row.decisions[method];
  const told = [text(reason), doubt !== null && `Doubt: ${Number(doubt.toPrecision(3))}.`];
  if (strict && own !== atTarget) {
    told.push(`This threshold allows ${model.methods[method].limit}. At the method's own, it was ${text(own)}.`);
  }
  return element("p", "text", told.filter(Boolean).join(" "));
}

function elsewhere(row, view) {
  const here = { section: "questions", question: keyOf(row), threshold: view.threshold };
  const methods = view.model.methods.map(({ name }, at) => {
    const outcome = outcomeOf(row, at, view.strict);
    return at !== view.method && row.decisions[at]
      && link({ ...here, model: view.model.name, method: name }, toneOf(outcome), `${name}: ${outcome}`);
  }).filter(Boolean);
  const models = data.models.filter((model) =>
    model !== view.model && model.rows.some((other) => other.id === row.id && other.dataset === row.dataset));
  return [
    methods.length && element("div", "tags", element("small", "", "Other methods"), ...methods),
    models.length && element("div", "tags", element("small", "", "Other models"),
      ...models.map(({ name }) => link({ ...here, model: name }, "tag", name))),
    element("small", "", fact("Id", text(row.id)), " · ", link(
      { ...here, model: view.model.name, method: view.model.methods[view.method]?.name }, "own", "Link to this question")),
  ];
}

function inside(row, view) {
  const decision = row.decisions[view.method];
  const [, , , , claims = [], given] = decision ?? [];
  const hasDirect = row.routes.some(([name]) => text(name) === "direct");
  return element("div", "inside",
    text(row.choices) && element("p", "", fact("Choices", text(row.choices))),
    decision && reasonOf(row, view),
    claims.length && element("div", "claims", ...claims.map(claim)),
    !claims.length && !hasDirect && text(row.draft) && quoted("Draft", text(row.draft), "given"),
    text(given) && quoted("Given in its place", text(given), "given"),
    row.routes.length && element("div", "routes", ...row.routes.map((each) => route(view.model, each))),
    ...row.probes.map((each) => probe(view.model, each)),
    sources(row.context),
    text(row.plan) && fold("Plan", element("pre", "", text(row.plan))),
    ...elsewhere(row, view));
}

function question(row, view) {
  const tried = row.probes.filter(([, , , , trials]) => trials.length).length;
  const changed = row.probes.filter(([, , , isChanged]) => isChanged).length;
  const outcome = view.method >= 0 ? outcomeOf(row, view.method, view.strict)
    : tried && `changed in ${changed} of ${tried} probes`;
  const summary = element("summary", "", element("span", "asked text", text(row.question)),
    outcome && element("span", toneOf(outcome), outcome),
    element("small", "", fact("Draft", text(row.draft).replace(/^(.{130}).{20,}/su, "$1…")),
      fact("Gold", text(row.gold)), fact("Variant", text(row.variant)), view.datasets.length > 1 && text(row.dataset)));
  const node = element("details", "question", summary);
  let isFilled = false;
  const fill = () => { isFilled ||= Boolean(node.appendChild(inside(row, view))); };
  node.open = row === view.asked;
  if (node.open) fill();
  summary.addEventListener("click", () => {
    fill();
    const now = readAddress();
    const page = view.page > 1 && view.page;
    remember(addressOf({ ...now, section: "questions", page, question: !node.open && keyOf(row) }), { replace: true });
  });
  return node;
}
