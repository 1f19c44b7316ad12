// The example browser. Replies are untrusted, so they only ever become text nodes.
const { kinds, shelves, examples, images } = JSON.parse(document.getElementById("example-data").textContent);
const [kind, model, dataset] = ["kind", "model", "dataset"].map((name) => document.getElementById(`filter-${name}`));
const [tally, cards, more] = ["tally", "cards", "more"].map((id) => document.getElementById(id));
const AT_ONCE = 5;
let waiting = [];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function contents(panel) {
  const pictures = panel.images.map((image, place) =>
    make("img", { src: `data:image/jpeg;base64,${images[image]}`, alt: `${panel.title}: image ${place + 1}` }),
  );
  const passages = panel.passages.map(([label, text, note, tone]) =>
    make(
      "div",
      { className: tone },
      make("dt", {}, label),
      make("dd", { dir: "auto" }, text || make("em", {}, "empty")),
      ...(note ? [make("dd", { className: "note" }, note)] : []),
    ),
  );
  return [...(pictures.length ? [make("div", { className: "pictures" }, ...pictures)] : []), make("dl", {}, ...passages)];
}

// With several panels, buttons choose between them.
function column(panels, opened) {
  const body = make("div", {});
  const buttons = panels.map((panel, place) => make("button", { type: "button", onclick: () => open(place) }, panel.title));
  function open(chosen) {
    buttons.forEach((button, place) => button.setAttribute("aria-pressed", place === chosen));
    body.replaceChildren(...contents(panels[chosen]));
  }
  open(opened);
  const head = panels.length > 1 ? buttons : [make("h4", {}, panels[0].title)];
  return make("div", { className: "column" }, make("div", { className: "tabs" }, ...head), body);
}

function card({ shelf, example, opens }) {
  const { item, panels } = examples[example];
  const [first, ...others] = panels;
  return make(
    "article",
    { className: "card", tabIndex: -1 },
    make("h3", {}, item.title, " ", make("small", {}, `${shelf.model} on ${shelf.dataset}`)),
    make("div", { className: "item" }, ...contents(item)),
    make("div", { className: "columns" }, column([first], 0), ...(others.length ? [column(others, Math.max(opens - 1, 0))] : [])),
  );
}

function showMore() {
  const added = waiting.splice(0, AT_ONCE).map(card);
  cards.append(...added);
  more.hidden = !waiting.length;
  more.textContent = `Show more (${waiting.length} left)`;
  return added[0];
}

function filter() {
  const fits = (select, name) => !select.value || select.value === name;
  const chosen = shelves.filter((s) => s.kind === +kind.value && fits(model, s.model) && fits(dataset, s.dataset));
  // Each run's first example, then each one's second, so that the first screen is not all of one model.
  waiting = chosen
    .flatMap((shelf) => shelf.examples.map(([example, opens], rank) => ({ shelf, example, opens, rank })))
    .sort((a, b) => a.rank - b.rank);
  const total = chosen.reduce((sum, shelf) => sum + shelf.total, 0);
  const { meaning, cap } = kinds[kind.value];
  const drawn = `This page holds ${waiting.length} of them: a seeded draw of at most ${cap} per model and data set.`;
  const held = waiting.length < total ? drawn : "This page holds them all.";
  const found = total ? `${total.toLocaleString("en")} found. ${held}` : "None found.";
  tally.textContent = `${meaning} ${chosen.length ? found : "That model and data set did not run in this protocol."}`;
  cards.replaceChildren();
  showMore();
}

if (shelves.length) {
  for (const protocol of new Set(kinds.map((k) => k.protocol))) {
    const options = kinds.flatMap((k, place) => (k.protocol === protocol ? [new Option(k.name, place)] : []));
    kind.append(make("optgroup", { label: protocol }, ...options));
  }
  kind.value = (shelves.find((shelf) => shelf.total) ?? shelves[0]).kind;
  for (const [key, select] of Object.entries({ model, dataset })) {
    select.append(new Option("All", ""), ...[...new Set(shelves.map((s) => s[key]))].map((name) => new Option(name)));
  }
  document.getElementById("filters").addEventListener("change", filter);
  more.addEventListener("click", () => showMore().focus());
  filter();
}
