"use strict";
const byId = (id) => document.getElementById(id);
const { id, cases, images } = JSON.parse(byId("content").textContent);
const choices = document.querySelectorAll("[data-label]");
const zoom = byId("zoom");
const storeKey = `medrepro-review-${id}`;
const UNKEPT = "This browser will not keep your answers. Save them before you close the page.";

// Each rater's answers are kept under their name, so that two people can share a browser.
let state = { rater: "", answers: {} };
let at = 0;

function restore() {
  try {
    state = JSON.parse(localStorage.getItem(storeKey)) ?? state;
  } catch {
    byId("warning").textContent = UNKEPT;
  }
}

function keep() {
  try {
    localStorage.setItem(storeKey, JSON.stringify(state));
  } catch {
    byId("warning").textContent = UNKEPT;
  }
}

const answers = () => (state.answers[`by ${state.rater}`] ??= {});
const answerTo = (each) => answers()[each.case] ?? { label: "", comment: "" };
const firstOpen = () => cases.findIndex((each) => !answerTo(each).label);

function change(fields) {
  answers()[cases[at].case] = { ...answerTo(cases[at]), ...fields };
  keep();
}

function element(tag, fields, ...children) {
  const made = Object.assign(document.createElement(tag), fields);
  made.append(...children);
  return made;
}

function enlarge(factor) {
  const image = zoom.querySelector("img");
  const centre = [zoom.scrollLeft + zoom.clientWidth / 2, zoom.scrollTop + zoom.clientHeight / 2];
  image.width = Math.max(64, image.width * factor);
  zoom.scrollTo(centre[0] * factor - zoom.clientWidth / 2, centre[1] * factor - zoom.clientHeight / 2);
}

function picture(place) {
  const src = `data:image/jpeg;base64,${images[place]}`;
  const onclick = () => {
    Object.assign(zoom.querySelector("img"), { src, width: innerWidth });
    zoom.showModal();
  };
  return element("button", { onclick, title: "Enlarge (Z)" }, element("img", { src, alt: "The item's image" }));
}

function show(place) {
  const moved = at !== (at = Math.min(Math.max(place, 0), cases.length - 1));
  const current = cases[at];
  const done = cases.filter((each) => answerTo(each).label).length;
  const texts = current.texts.flatMap(([heading, text]) => [element("h2", {}, heading), element("p", { dir: "auto" }, text)]);
  byId("images").replaceChildren(...current.images.map(picture));
  byId("texts").replaceChildren(...texts);
  byId("ask").textContent = current.ask;
  byId("comment").value = answerTo(current).comment;
  choices.forEach((choice) => choice.setAttribute("aria-pressed", choice.dataset.label === answerTo(current).label));
  Object.assign(byId("progress"), { max: cases.length, value: done });
  const ending = done === cases.length ? " That is all: please save your answers." : "";
  byId("place").textContent = `Item ${at + 1} of ${cases.length}. You have answered ${done}.${ending}`;
  byId("back").disabled = at === 0;
  byId("next").disabled = at === cases.length - 1;
  byId("open").disabled = done === cases.length;
  if (moved && byId("progress").getBoundingClientRect().top < 0) byId("progress").scrollIntoView();
}

function save() {
  if (!state.rater) {
    byId("warning").textContent = "Please write your name first.";
    return byId("rater").focus();
  }
  // The mark keeps a spreadsheet from running a text as a formula.
  const cell = (text) => `"${text.replace(/^\s*[=+@-]/, "'$&").replaceAll('"', '""')}"`;
  const rows = cases.map((each) => [each.case, state.rater, answerTo(each).label, answerTo(each).comment]);
  const lines = [["case", "rater", "label", "comment"], ...rows].map((row) => `${row.map(cell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  element("a", { href, download: `review-${state.rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv` }).click();
}

choices.forEach((choice) => {
  choice.onclick = () => {
    change({ label: choice.dataset.label });
    show(at + 1);
  };
});
byId("comment").oninput = (event) => change({ comment: event.target.value });
byId("rater").onchange = (event) => {
  const [before, own] = [state.rater, answers()];
  state.rater = event.target.value.trim();
  // Answers that were given with no name are this rater's. Any others move only if the name is being mended.
  const known = Object.keys(answers()).length > 0;
  if (!known && Object.keys(own).length && (!before || confirm(`Keep the answers of ${before} under this name?`))) {
    delete state.answers[`by ${before}`];
    Object.assign(answers(), own);
  }
  byId("warning").textContent = "";
  keep();
  show(firstOpen());
};
byId("back").onclick = () => show(at - 1);
byId("next").onclick = () => show(at + 1);
byId("open").onclick = () => show(firstOpen());
byId("save").onclick = save;
byId("larger").onclick = () => enlarge(1.5);
byId("smaller").onclick = () => enlarge(1 / 1.5);
byId("close").onclick = () => zoom.close();
document.onkeydown = (event) => {
  if (event.target.matches("input, textarea")) return void (event.key === "Escape" && event.target.blur());
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.toLowerCase();
  if (zoom.open) return void byId({ "+": "larger", "=": "larger", "-": "smaller", z: "close" }[key])?.click();
  const keyed = [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key);
  (key === "z" ? byId("images").querySelector("button") : keyed)?.click();
};
// Another tab of this page has changed the answers.
addEventListener("storage", (event) => {
  if (event.key !== storeKey) return;
  restore();
  byId("rater").value = state.rater;
  show(at);
});

restore();
byId("rater").value = state.rater;
show(firstOpen());
