"use strict";
// User text enters the DOM only as text nodes. Neither it nor the API key is stored.
const getElement = (id) => document.getElementById(id);
const hiddenLabels = new Set();
// Labels in order of first appearance, so that each keeps its color between requests.
const labels = [];
let language = navigator.language.startsWith("zh") ? "zh" : "en";
// One of {}, {pending: AbortController}, {error: {key, detail}} and {result: {text, ents}}.
let state = {};

function setState(newState) {
  state.pending?.abort();
  state = newState;
  renderLabelFilters();
  renderPage();
}

async function requestEntities(text, signal) {
  const key = getElement("key")?.value.trim();
  if (key && /[^ -~]/.test(key)) return { error: { key: 401 } };
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  try {
    const body = JSON.stringify({ texts: [text] });
    const response = await fetch("v1/entities", { method: "POST", headers, body, signal });
    const { results, detail } = await response.json().catch(() => ({}));
    if (!results) return { error: { key: response.status, detail: detail?.[0]?.msg } };
    return results[0].error ? { error: { detail: results[0].error } } : { result: results[0] };
  } catch {
    return { error: { key: "network" } };
  }
}

async function submitText(event) {
  event.preventDefault();
  const pending = new AbortController();
  setState({ pending });
  const newState = await requestEntities(getElement("text").value, pending.signal);
  if (!pending.signal.aborted) setState(newState);
}

function renderLabelFilters() {
  const groups = Map.groupBy(state.result?.ents ?? [], (entity) => entity.label);
  labels.push(...[...groups.keys()].filter((label) => !labels.includes(label)));
  const filters = [...groups].map(([label, entities]) => {
    const checkbox = Object.assign(createElement("input", ""), {
      type: "checkbox", value: label, checked: !hiddenLabels.has(label),
    });
    const filter = createElement("label", "filter", checkbox, label, createElement("small", "", entities.length));
    filter.style.setProperty("--hue", getHue(labels.indexOf(label)));
    return filter;
  });
  getElement("labels").replaceChildren(...filters);
}

function renderPage() {
  const messages = MESSAGES[language];
  const { pending, error, result } = state;
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  for (const node of document.querySelectorAll("[data-message]")) node.textContent = messages[node.dataset.message];
  getElement("text").placeholder = messages.placeholder;
  getElement("labels").ariaLabel = messages.labels;
  getElement("status").textContent = pending ? messages.pending : "";
  getElement("error").hidden = !error;
  getElement("result").hidden = !result;
  if (error) {
    const summary = messages.errors[error.key] ?? messages.errors.other;
    const detail = error.key === 401 ? "" : error.detail ?? "";
    getElement("error").replaceChildren(summary, " ", createElement("small", "", detail));
  }
  if (result) {
    const threshold = getElement("threshold").valueAsNumber;
    const ents = result.ents.filter(({ label, confidence }) => !hiddenLabels.has(label) && (confidence ?? 1) >= threshold);
    getElement("threshold-value").value = threshold.toFixed(2);
    getElement("status").textContent = messages.count(ents.length, result.ents.length);
    getElement("highlighted").replaceChildren(highlightEntities(result.text, ents, labels));
    getElement("json").textContent = JSON.stringify({ ...result, ents }, null, 2);
  }
}

getElement("form").addEventListener("submit", submitText);
getElement("threshold").addEventListener("input", renderPage);
getElement("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submitText(event);
});
getElement("example").addEventListener("click", (event) => {
  getElement("text").value = EXAMPLES[document.documentElement.dataset.pipelineLang] ?? EXAMPLES.en;
  submitText(event);
});
getElement("labels").addEventListener("change", ({ target }) => {
  hiddenLabels[target.checked ? "delete" : "add"](target.value);
  renderPage();
});
getElement("language").addEventListener("click", () => {
  language = language === "zh" ? "en" : "zh";
  renderPage();
});
renderPage();
