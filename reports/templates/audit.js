// The audit panel. The URL's fragment is the id of the number that it shows.
const { numbers, protocols, contrasts, models, datasets } = JSON.parse(document.getElementById("audit-data").textContent);
const { places, meanings } = JSON.parse(document.getElementById("meaning-data").textContent);
const panel = document.getElementById("audit");

function facts(id) {
  const [, value, low, high, n, failed, unreadable, clusters, judge] = numbers[id];
  const [protocol, model, dataset] = id.split("/");
  const design = protocols[protocol] ?? protocols[id];
  const members = (name, all) => (name === "average" ? all : all.filter((other) => other === name));
  const pinned = (role, name) => [role, `${name}: ${models[name]}`];
  return [
    ["Id", id],
    ["Stored value", value ?? "none"],
    ["95% interval", low === null ? "none" : `${low} to ${high}`],
    ["Items", `n = ${n}${id.includes("/average/") ? ", summed over the runs of this mean" : ""}, of which ${unreadable} unreadable; ${failed} failed, and left out`],
    ["Clusters", clusters],
    ["Judge", judge ?? "none"],
    ...members(dataset, design.datasets).flatMap((name) => [
      ["Data set", `${name}: ${datasets[name].source}`],
      ["Licence", datasets[name].licence],
      ["Content hash", datasets[name].hash],
    ]),
    ...(Object.hasOwn(contrasts, model)
      ? contrasts[model].map((name, place) => pinned(place ? "Minus" : "Model", name))
      : members(model, design.models).map((name) => pinned("Model", name))),
    ...design.roles.map(([role, name]) => pinned(role, name)),
  ];
}

function show(id) {
  const known = Object.hasOwn(numbers, id);
  const rows = (known ? facts(id) : [["Id", id]]).flatMap((pair) =>
    ["dt", "dd"].map((tag, place) => Object.assign(document.createElement(tag), { textContent: pair[place] })),
  );
  document.getElementById("audit-value").textContent = known ? numbers[id][0] : "This report has no such number.";
  const meaning = known ? meanings[places[id]] : [];
  document.getElementById("audit-meaning").textContent = meaning.map((pair) => pair.join(": ")).join("\n");
  document.getElementById("audit-facts").replaceChildren(...rows);
  // Anyone can write a link, so only an id of this report goes into a command.
  document.getElementById("audit-command").textContent = `medrepro audit ${known ? id : "ID"}`;
  if (!panel.open) panel.showModal();
}

// A link from elsewhere goes to the number's first table, or to its finding if no table has it.
function follow() {
  const id = location.hash.slice(1).replace(/%2f/gi, "/");
  panel.close();
  if (!id.includes("/")) return;
  const links = [...document.querySelectorAll("a.number")].filter((link) => link.hash === `#${id}`);
  const link = links.find((each) => each.closest("table")) ?? links[0];
  link?.closest("details")?.setAttribute("open", "");
  link?.focus({ preventScroll: true });
  link?.scrollIntoView({ block: "center", inline: "center" });
  show(id);
}

// The panel borrows the address and gives it back, so that it adds no step to the history.
let before = "";
addEventListener("load", follow);
addEventListener("hashchange", follow);
document.addEventListener("click", (event) => {
  const link = event.target.closest("a.number");
  if (event.target === panel) panel.close();
  if (event.target.closest("nav a")) document.querySelector("nav:popover-open")?.hidePopover();
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // Following the link would move the keyboard's focus off it.
  event.preventDefault();
  link.focus();
  if (!location.hash.includes("/")) before = location.hash;
  history.replaceState(null, "", link.hash);
  show(link.hash.slice(1));
});
panel.addEventListener("close", () => {
  if (!panel.open && location.hash.includes("/")) history.replaceState(null, "", location.href.split("#")[0] + before);
});
