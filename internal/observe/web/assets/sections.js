// What the page says about one status.json.
import { bar, count, duration, el, legend, line, number, poolName } from "./elements.js";

const diagnoses = {
  too_small: ["warn", "Too small"],
  idle_in_transaction: ["warn", "Idle in transactions"],
  pinned: ["warn", "Mostly pinned"],
  crowded: ["warn", "Crowded"],
  server_overloaded: ["bad", "Server overloaded"],
  too_big: ["quiet", "Bigger than needed"],
  ok: ["good", "Well sized"],
  too_little_data: ["quiet", "Too little data"],
};
const diagnose = advice => diagnoses[advice.diagnosis] ?? ["warn", advice.diagnosis];
const empty = (...words) => el("p", "empty", ...words);

// verdict returns a tone, a headline and a line of detail.
export function verdict({ state, pools, advice }) {
  const sum = key => pools.rows.reduce((total, pool) => total + pool[key], 0);
  const scope = pools.total > pools.rows.length ? `the ${pools.rows.length} busiest of ${number(pools.total)} pools` : count(pools.total, "pool");
  const overview = `${count(sum("clients"), "client")} on ${count(sum("busy") + sum("idle"), "backend")}, in ${scope}.`;
  if (state === "stopping") return ["warn", "Shutting down", `No new clients are accepted. ${overview}`];
  if (state !== "running") return ["warn", state === "paused" ? "Paused" : "Suspended", `Clients wait until RESUME. ${overview}`];
  if (pools.total === 0) return ["good", "Ready", "No client has connected yet."];
  const worst = pools.rows.reduce((a, b) => b.max_wait > a.max_wait ? b : a);
  const troubled = advice.rows.filter(row => ["warn", "bad"].includes(diagnose(row)[0])).length;
  if (sum("waiting") > 0) {
    const tone = worst.max_wait >= 5 ? "bad" : worst.max_wait >= 0.1 || troubled ? "warn" : "good";
    return [tone, `${count(sum("waiting"), "client")} waiting for a backend`,
      `${overview} The longest wait is ${duration(worst.max_wait)}, in ${poolName(worst)}${worst.paused ? ", which is paused" : ""}.`];
  }
  return ["good", "No client is waiting", troubled ? `${overview} There is advice for ${count(troubled, "pool")}.` : overview];
}

function poolRow(pool) {
  const parts = [["blue", pool.busy, "in use"], ["pale", pool.idle, "idle"], ["track", pool.size - pool.busy - pool.idle, "not open"]];
  const queue = pool.waiting > 0 && `${number(pool.waiting)} waiting, up to ${duration(pool.max_wait)}`;
  return el("div", "row",
    line(el("b", "", poolName(pool)),
      el("span", queue || pool.paused ? "warn" : "quiet", [pool.paused && "Paused", queue].filter(Boolean).join(" · ") || "none waiting")),
    bar(parts, pool.size),
    line(legend(parts), el("span", "quiet small", `${count(pool.clients, "client")} · ${pool.mode} mode`)));
}

function budgetRow(budget) {
  const parts = [["blue", budget.ours, "ours"], ["pale", budget.free, "free to us"], ["violet", budget.leased, "rest of the fleet"],
    ["grey", budget.others, "others"], ["hatched", budget.kept, "kept in reserve"]];
  const facts = [budget.ceiling ? `The server's max_connections is ${number(budget.ceiling)}.` : "The server does not tell its limit.",
    budget.fleet && `Fleet ${budget.fleet} has ${count(budget.members, "member")}.`];
  return el("div", "row",
    line(el("b", "", budget.server), el("span", budget.free ? "quiet" : "warn", `${number(budget.ours)} of ${number(budget.allowed)} allowed`)),
    bar(parts, budget.ceiling), legend(parts), el("span", "quiet small", facts.filter(Boolean).join(" ")));
}

function hostRow(host) {
  const tone = host.health === "down" ? "bad" : host.problem ? "warn" : "quiet";
  const state = [host.role, host.health, host.lag > 0 && `${duration(host.lag)} behind`];
  const facts = [host.database, host.addr !== host.name && host.addr, host.share !== null && `${number(100 * host.share)}% of reads`];
  return el("div", "row",
    line(el("b", "", `${host.name}:${host.port}`), el("span", tone, state.filter(Boolean).join(" · "))),
    host.share !== null && bar([["blue", host.share]], 1),
    line(el("span", "quiet small", facts.filter(Boolean).join(" · ")), el("span", "quiet small", host.problem)));
}

function adviceRow(advice) {
  const [tone, words] = diagnose(advice);
  return el("div", "row",
    line(el("b", "", poolName(advice)), el("span", tone, words)),
    el("span", "", advice.action), el("span", "quiet small", advice.evidence));
}

// A name is isolated, or one with right-to-left marks could reorder the text around it.
const nameOf = client => client.addr === "*" ? el("span", "quiet", "All others")
  : client.application ? el("b", "", el("bdi", "", client.application)) : el("span", "quiet", "No application_name");
const originOf = client => el("span", "quiet small", client.addr === "*" ? client.database : `${poolName(client)} · ${client.addr}`);
const timeOf = holder => holder.active_time + holder.idle_time + holder.pinned_time;

// Who holds most right now changes every second, and the rows would not keep still.
const byTime = ({ rows, total }) => ({ total, rows: rows.toSorted((a, b) => timeOf(b) - timeOf(a)) });

function holderRow(holder, _, all) {
  const parts = [["blue", holder.active_time, "active"], ["amber", holder.idle_time, "idle in transaction"], ["violet", holder.pinned_time, "pinned"]];
  const longest = holder.longest >= 1 ? `, up to ${duration(holder.longest)}` : "";
  return el("div", "row",
    line(nameOf(holder), el("span", holder.held ? "" : "quiet", holder.held ? `holds ${number(holder.held)}${longest}` : "holds none")),
    bar(parts, Math.max(...all.map(timeOf))),
    line(legend(parts.filter(([, time]) => time >= timeOf(holder) / 100), duration), originOf(holder)));
}

function applicationRow(application) {
  const { share, waiting, weight, reserved, max, shed } = application;
  const state = [application.shedding && "Shedding", waiting > 0 && `${number(waiting)} waiting, up to ${duration(application.max_wait)}`];
  const facts = [`${number(100 * share)}%`, `mean wait ${duration(application.mean_wait)}`, shed > 0 && `${number(shed)} shed`,
    weight > 1 && `weight ${weight}`, reserved > 0 && `${number(reserved)} reserved`, max > 0 && `at most ${number(max)}`];
  return el("div", "row",
    line(nameOf(application), el("span", state.some(Boolean) ? "warn" : "quiet", state.filter(Boolean).join(" · ") || "none waiting")),
    bar([["blue", share]], 1),
    line(el("span", "quiet small", facts.filter(Boolean).join(" · ")), el("span", "quiet small", poolName(application))));
}

function pinRow(pin) {
  return el("div", "row",
    line(nameOf(pin), el("span", "", `for ${duration(pin.age)}`)),
    pin.statement && el("code", "", pin.statement),
    line(el("span", "quiet small", pin.reason), originOf(pin)));
}

// listing shows the first rows of a list, and names the console command that has the rest.
function listing({ rows, total }, most, row, command, none) {
  const shown = rows.slice(0, most).map(row);
  if (total > shown.length) shown.push(el("p", "row quiet small", `${command} has ${number(total - shown.length)} more.`));
  return total ? shown : [empty(none)];
}

function locked(what) {
  const link = el("a", "", "Log in");
  link.href = "login";
  return [empty(link, ` as a console user to see ${what}.`)];
}

// sections has, for each element's id, the function that makes its rows.
export const sections = {
  pools: ({ pools }) => listing(pools, 12, poolRow, "SHOW POOLS", "A pool appears with its first client."),
  hosts: ({ hosts }) => listing(hosts, 8, hostRow, "SHOW HOSTS", "No host has been tried yet."),
  budgets: ({ budgets }) => budgets.length ? budgets.map(budgetRow) : [empty("No server is in use, or server_budget is off.")],
  advice: ({ advice }) => listing(advice, 6, adviceRow, "SHOW ADVICE", "Advice needs some traffic first."),
  applications: ({ clients }) => clients ? listing(clients.applications, 8, applicationRow, "SHOW APPLICATIONS", "No application has used a pool lately.")
    : locked("the applications"),
  holders: ({ clients }) => clients ? listing(byTime(clients.holders), 8, holderRow, "SHOW HOLDERS", "No client has held a backend lately.")
    : locked("the clients' names"),
  pins: ({ clients }) => clients ? listing(clients.pins, 8, pinRow, "SHOW PINS", "No client keeps a backend between transactions.")
    : locked("pinned clients"),
};
