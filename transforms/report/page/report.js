// Draws each [data-kind] element from the JSON inside it. Users' text is only ever set as text.

const OPEN_TREE_DEPTH = 3;
const MOST_MATCHES = 10;

function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const number = (value, options) => (value === null ? "n/a" : value.toLocaleString("en", options));
const isExtreme = (size) => size >= 1e15 || (size > 0 && size < 0.01);
const amount = (value) =>
  isExtreme(Math.abs(value))
    ? value.toPrecision(3)
    : number(value, { maximumFractionDigits: Math.abs(value) < 100 ? 2 : 0 });
const percent = (value) => number(value, { style: "percent", minimumFractionDigits: 1 });

// One choice of partition holds for the whole page.
const partitionListeners = [];
function onPartition(listener) {
  partitionListeners.push(listener);
}
for (const button of document.querySelectorAll(".switch button")) {
  button.addEventListener("click", () => partitionListeners.forEach((hear) => hear(button.value)));
  onPartition((partition) => button.setAttribute("aria-pressed", button.value === partition));
}

async function chart(element, spec) {
  const config = JSON.parse(document.getElementById("chart-style").textContent);
  const patch = (compiled) => ({ ...compiled, legends: [] }); // The page has its own.
  const fitted = { ...spec, width: "container", autosize: { type: "fit-x", contains: "padding" } };
  const { view } = await vegaEmbed(element, fitted, { config, patch, actions: false, renderer: "svg" });
  if (element.closest("section").dataset.partition) {
    onPartition((partition) => view.signal("partition", partition).resize().runAsync());
  }
}

function slider(element, { series, rule, threshold }) {
  let partition = element.closest("section").dataset.partition;
  let stops = [];
  const names = [...new Set(series.map((one) => one.model))];
  const model = make("select", { "aria-label": "Model", change: load });
  model.append(...names.map((name) => new Option(name, name)));
  const range = make("input", { type: "range", min: 0, step: 1, input: show });
  const [presets, outcome] = ["controls", "outcome"].map((name) => make("div", { class: name }));
  const reading = make("output");
  element.append(presets, make("label", {}, "Threshold", range, reading), outcome);
  presets.append(model);

  let sign = 1; // A reversed score flags from the threshold down.
  const height = (stop) => (stop.threshold === null ? Infinity : sign * stop.threshold);

  function load() {
    const found = series.find((one) => one.model === model.value && one.partition === partition);
    sign = found?.sign ?? 1;
    const columns = Object.entries(found?.stops ?? {});
    const plain = (found?.stops.tp ?? []).map((_, at) =>
      Object.fromEntries(columns.map(([name, values]) => [name, values[at]])),
    );
    const chosen = found?.presets ?? [];
    const distinct = new Map([...plain, ...chosen].map((stop) => [height(stop), stop]));
    stops = [...distinct.values()].sort((a, b) => height(a) - height(b));
    range.max = stops.length - 1;
    presets.querySelectorAll("button").forEach((button) => button.remove());
    for (const preset of chosen) {
      const click = () => moveTo(height(preset));
      presets.append(make("button", { value: height(preset), click }, preset.title));
    }
    const opening = chosen.find((one) => one.rule === rule) ?? chosen[0] ?? stops[stops.length >> 1];
    moveTo(threshold === null ? opening && height(opening) : sign * threshold);
  }

  function moveTo(wanted) {
    range.value = stops.findIndex((stop) => height(stop) >= wanted);
    show();
  }

  function show() {
    const stop = stops[range.value];
    if (!stop) return outcome.replaceChildren("This model scored no rows of this partition.");
    reading.value = stop.threshold === null ? "above all" : stop.threshold; // Rounded, it flags others.
    range.setAttribute("aria-valuetext", reading.value);
    for (const button of presets.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", Number(button.value) === height(stop));
    }
    outcome.replaceChildren(matrix(stop), rates(stop));
  }

  onPartition((picked) => {
    partition = picked;
    load();
  });
  load();
}

function matrix(stop) {
  const cell = (name, title) => make("div", { class: name }, make("b", {}, amount(stop[name])), title);
  const side = (title) => make("span", {}, title);
  return make(
    "div",
    { class: "matrix" },
    ...["", "Flagged", "Not flagged"].map(side),
    ...[side("Positive"), cell("tp", "caught (TP)"), cell("fn", "missed (FN)")],
    ...[side("Negative"), cell("fp", "false alarms (FP)"), cell("tn", "left alone (TN)")],
  );
}

function rates(stop) {
  const figures = [
    [percent(stop.tpr), "of positives caught (recall)"],
    [percent(stop.precision), "of the flagged are positive (precision)"],
    [percent(stop.fpr), "of negatives flagged by mistake"],
    stop.profit === null ? [percent(stop.accuracy), "called right (accuracy)"] : [amount(stop.profit), "profit"],
  ];
  const figure = ([value, caption]) => make("div", {}, make("dt", {}, caption), make("dd", {}, value));
  return make("dl", { class: "figures" }, ...figures.map(figure));
}

function tree(element, nodes) {
  const hottest = Math.max(...nodes.map((node) => node.rate)) || 1;

  function branch(node) {
    const children = nodes.filter((child) => child.parent === node.node);
    const box = make(
      children.length ? "button" : "div",
      { class: "node", style: `--heat: ${node.rate / hottest}` },
      make("span", {}, node.rule),
      make("small", {}, make("b", {}, node.share), ` of ${node.rows}`),
    );
    if (!children.length) return make("div", { class: "branch" }, box);
    const expand = (open) => box.setAttribute("aria-expanded", open);
    expand(node.depth < OPEN_TREE_DEPTH);
    box.addEventListener("click", () => expand(box.getAttribute("aria-expanded") === "false"));
    children.sort((a, b) => b.rate - a.rate);
    return make("div", { class: "branch" }, box, make("div", { class: "twigs" }, ...children.map(branch)));
  }

  element.append(branch(nodes[0]));
}

function search(element, { names, lists, side, shared }) {
  const listOf = new Map(lists.map(([own, ...list]) => [own, list]));
  const folded = names.map((parts) => parts.map((part) => (part ?? "").toLowerCase()));
  const label = (at) => {
    const [id, name] = names[at];
    return name ? [name, make("small", {}, id)] : [id];
  };
  const placeholder = `Search ${amount(lists.length)} ${side}s`;
  const box = make("input", { type: "search", placeholder, "aria-label": placeholder, input: find });
  const [matches, result] = ["matches", "scroller"].map((name) => make("div", { class: name }));
  element.append(make("div", {}, box, matches), result);
  const link = (at) => make("button", { value: at, click: () => open(at) }, ...label(at));

  function find() {
    const query = box.value.trim().toLowerCase();
    const terms = query.split(/\s+/);
    const isExact = (at) => query !== "" && folded[at].includes(query);
    const found = [...listOf.keys()]
      .filter((at) => terms.every((term) => folded[at].some((part) => part.includes(term))))
      .sort((a, b) => isExact(b) - isExact(a));
    matches.replaceChildren(...found.slice(0, MOST_MATCHES).map(link));
    if (found.length) open(found[0]);
    else result.replaceChildren(make("p", { class: "note" }, `No ${side} in this report matches.`));
  }

  function open(own) {
    const [neighbors, similarities, supports] = listOf.get(own);
    const figure = (tag, text) => make(tag, { class: "n" }, text);
    const rows = neighbors.map((at, rank) =>
      make(
        "tr",
        {},
        make("td", {}, ...(listOf.has(at) ? [link(at)] : label(at))),
        make("td", { class: "bar" }, make("i", { style: `width: ${(100 * similarities[rank]) / similarities[0]}%` })),
        figure("td", number(similarities[rank], { minimumFractionDigits: similarities[0] < 100 ? 3 : 0 })),
        figure("td", amount(supports[rank])),
      ),
    );
    const head = make(
      "tr",
      {},
      make("th", {}, "Closest to ", ...label(own)),
      make("th", { class: "bar" }),
      figure("th", "Similarity"),
      figure("th", `Shared ${shared}s`),
    );
    result.replaceChildren(make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows)));
    for (const button of matches.children) button.setAttribute("aria-pressed", Number(button.value) === own);
  }

  find();
}

const kinds = { chart, slider, tree, search };
await Promise.all(
  [...document.querySelectorAll("[data-kind]")].map(async (element) =>
    kinds[element.dataset.kind](element, JSON.parse(element.firstElementChild.textContent)),
  ),
);
document.body.dataset.drawn = "true";
