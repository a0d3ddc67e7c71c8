// The report's filterable list of sentences. A span is [start, end, label, confidence].
const PAGE_SIZE = 40;
const getElement = (id) => document.getElementById(id);
const { labels, sentences } = JSON.parse(getElement("data").textContent);
let matches = [];

function renderColumn(caption, text, classNames) {
  const entities = [...classNames.values()].map(([[start, end, label, confidence], className]) => (
    { start, end, label, confidence, className }
  ));
  const paragraph = highlightEntities(text, entities, labels);
  for (const mark of paragraph.querySelectorAll(".unscored")) mark.title = "In unannotated text: not scored";
  return createElement("div", "", createElement("span", "caption", caption), paragraph);
}

function renderCard({ sentence, outcomes }) {
  const selected = new Set(outcomes);
  const gold = new Map();
  // Keyed by span, because one prediction can overlap several gold entities.
  const predicted = new Map(sentence.unscored.map((span) => [String(span), [span, "unscored"]]));
  for (const outcome of sentence.outcomes) {
    const className = selected.has(outcome) ? (outcome.kind === "correct" ? "correct" : "error") : "";
    if (outcome.gold) gold.set(String(outcome.gold), [outcome.gold, className]);
    for (const span of outcome.predicted) {
      if (className || !predicted.has(String(span))) predicted.set(String(span), [span, className]);
    }
  }
  const kinds = [...new Set(outcomes.map(({ kind }) => kind))].map((kind) => createElement("b", kind, kind));
  return createElement(
    "article", "card",
    createElement("p", "summary", ...kinds, createElement("span", "", sentence.location)),
    renderColumn("gold", sentence.text, gold),
    renderColumn("predicted", sentence.text, predicted),
  );
}

// Errors sort before correct entities, and each group by descending confidence.
const getPriority = ({ kind, confidence }) => (kind === "correct" ? 1 : 3) + (confidence ?? -0.5);

function applyFilters() {
  const [label, kind] = [getElement("label").value, getElement("kind").value];
  const query = getElement("search").value.toLowerCase();
  const isSelected = (outcome) =>
    (!kind || outcome.kind === kind || (kind === "error" && outcome.kind !== "correct")) &&
    (!label || [outcome.gold, ...outcome.predicted].some((span) => span?.[2] === label));
  matches = [];
  for (const sentence of sentences) {
    const outcomes = sentence.outcomes.filter(isSelected);
    if ((outcomes.length || !(kind || label)) && sentence.text.toLowerCase().includes(query)) {
      const priority = outcomes.reduce((max, outcome) => Math.max(max, getPriority(outcome)), 0);
      matches.push({ sentence, outcomes, priority });
    }
  }
  matches.sort((a, b) => b.priority - a.priority);
  const [matchCount, totalCount] = [matches, sentences].map((list) => list.length.toLocaleString("en"));
  getElement("count").value = `${matchCount} of ${totalCount} sentences`;
  getElement("examples").replaceChildren();
  renderNextPage();
}

function renderNextPage() {
  const start = getElement("examples").childElementCount;
  getElement("examples").append(...matches.slice(start, start + PAGE_SIZE).map(renderCard));
  getElement("more").hidden = start + PAGE_SIZE >= matches.length;
}

for (const label of labels) getElement("label").add(new Option(label, label));
for (const id of ["label", "kind", "search"]) getElement(id).addEventListener("input", applyFilters);
getElement("more").addEventListener("click", renderNextPage);
applyFilters();
