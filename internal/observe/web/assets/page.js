// Polls status.json while the page is visible.
import { byId, el } from "./elements.js";
import { fill, replace } from "./fill.js";
import { silence, verdict } from "./headline.js";
import { chosenPool, load } from "./location.js";
import { addPlots } from "./plots.js";
import { addSearch } from "./search.js";
import { sections } from "./sections.js";

const interval = 1000;
const cards = byId("cards");
const drawPlots = addPlots(byId("plots"));
let timer, latest = 0, heardAt;

function announce({ tone, title, pool, detail }) {
  byId("verdict").className = tone;
  replace(byId("headline"), [el("span", "", title, pool && ": ", pool)]);
  fill(byId("detail"), detail);
  document.title = tone === "good" ? "pooler" : `${title} · pooler`;
}

function show(status) {
  heardAt = new Date();
  cards.hidden = false;
  cards.classList.remove("stale");
  byId("version").textContent = status.version;
  announce(verdict(status));
  for (const [id, rows] of Object.entries(sections)) fill(byId(id), rows(status));
  drawPlots(status.history, status.only ?? status.totals);
}

function showSilence() {
  cards.classList.add("stale");
  announce(silence(heardAt));
}

async function poll() {
  clearTimeout(timer);
  const turn = ++latest;
  const status = await load("status.json", { only: chosenPool() });
  if (turn !== latest) return;
  if (!document.hidden) timer = setTimeout(poll, interval);
  if (status) show(status);
  else showSilence();
}

function showChosenPool() {
  // A frozen card would go on showing the previous pool.
  if (!getSelection().isCollapsed) getSelection().removeAllRanges();
  poll();
}

addSearch();
addEventListener("hashchange", showChosenPool);
document.addEventListener("visibilitychange", poll);
poll();
