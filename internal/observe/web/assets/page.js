// Polls status.json while the page is visible.
import { fill, poolName } from "./elements.js";
import { addPlots } from "./plots.js";
import { sections, verdict } from "./sections.js";

const interval = 1000, timeout = 5000;
const byId = id => document.getElementById(id);
const main = document.querySelector("main"), plotted = byId("plotted");
const drawPlots = addPlots(byId("plots"));
let timer, latest = 0, heardAt;

function announce([tone, headline, detail]) {
  byId("verdict").className = tone;
  if (byId("headline").textContent !== headline) byId("headline").textContent = headline; // screen readers repeat it
  byId("detail").textContent = detail;
  document.title = tone === "good" ? "pooler" : `${headline} · pooler`;
}

function show(status) {
  heardAt = new Date();
  main.hidden = false;
  main.classList.remove("stale");
  byId("version").textContent = status.version;
  announce(verdict(status));
  for (const [id, rows] of Object.entries(sections)) fill(byId(id), rows(status));

  const pools = status.pools.rows.toSorted((a, b) => poolName(a).localeCompare(poolName(b)));
  fill(plotted, [new Option("All pools", ""), ...pools.map(pool => new Option(poolName(pool), pool.id))]);
  if (plotted.value !== status.history.pool) plotted.value = status.history.pool;
  plotted.hidden = pools.length < 2;
  const chosen = pools.filter(pool => ["", pool.id].includes(status.history.pool));
  drawPlots(status.history, { waiting: chosen.reduce((sum, pool) => sum + pool.waiting, 0) });
}

function showSilence() {
  main.classList.add("stale");
  const since = heardAt ? `The figures below are from ${heardAt.toLocaleTimeString()}. ` : "";
  announce(["bad", "The pooler does not answer", `${since}This page keeps trying.`]);
}

async function load() {
  // A page opened as http://user:password@host/ may fetch only a URL without them.
  const url = new URL(`status.json?pool=${plotted.value}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(timeout) });
  return response.ok ? response.json() : null;
}

async function poll() {
  clearTimeout(timer);
  const turn = ++latest;
  const status = await load().catch(() => null);
  if (turn !== latest) return;
  if (!document.hidden) timer = setTimeout(poll, interval);
  if (status) show(status);
  else showSilence();
}

plotted.addEventListener("change", poll);
document.addEventListener("visibilitychange", poll);
poll();
