// The menu that finds a pool. Its rows change only when the reader types, so Enter picks what is highlighted.
import { byId, el } from "./elements.js";
import { count, poolName } from "./format.js";
import { fragmentOf, load } from "./location.js";

const input = byId("search-text"), menu = byId("search-menu"), results = byId("search-results"), note = byId("search-note");
let found = [], highlighted = 0;
// latest numbers the searches, so that a late answer to an earlier one is dropped.
let latest = 0, searching;

function highlight(index) {
  highlighted = index;
  [...results.children].forEach((option, i) => option.setAttribute("aria-selected", i === index));
  const option = results.children[index];
  input.setAttribute("aria-activedescendant", option?.id ?? "");
  option?.scrollIntoView({ block: "nearest" });
}

function optionOf(pool) {
  const option = el("div", "", poolName(pool));
  option.id = `pool-${pool.id}`;
  option.setAttribute("role", "option");
  option.addEventListener("click", () => choose(pool));
  return option;
}

function show(pools, isOpen) {
  found = pools;
  results.replaceChildren(...pools.map(optionOf));
  results.hidden = pools.length === 0;
  menu.hidden = !isOpen;
  input.setAttribute("aria-expanded", isOpen);
  highlight(0);
}

function describe(list) {
  if (!list) return "The pooler does not answer.";
  if (list.total === 0) return "No pool has that in its name.";
  const more = list.total - list.rows.length;
  return more > 0 ? `Keep typing to reach ${count(more, "more pool")}.` : "";
}

async function search() {
  const turn = ++latest;
  const list = await load("pools.json", { search: input.value });
  if (turn !== latest) return;
  show(list?.rows ?? [], true);
  note.textContent = describe(list);
}

function open() {
  searching = search();
}

function close() {
  latest++;
  show([], false);
}

function choose(pool) {
  location.hash = fragmentOf(pool.id);
  input.value = "";
  close();
}

function move(step) {
  if (menu.hidden) open();
  else if (found.length > 0) highlight((highlighted + step + found.length) % found.length);
}

async function chooseHighlighted() {
  await searching; // A fast typist's Enter comes before the answer.
  if (found[highlighted]) choose(found[highlighted]);
}

const keys = { ArrowDown: () => move(1), ArrowUp: () => move(-1), Enter: chooseHighlighted, Escape: close };

export function addSearch() {
  input.addEventListener("input", open);
  input.addEventListener("click", open);
  input.addEventListener("blur", close);
  input.addEventListener("keydown", event => {
    if (event.isComposing || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });
  // Without this, the input would lose the focus and close the menu before the click.
  menu.addEventListener("mousedown", event => event.preventDefault());
}
