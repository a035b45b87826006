// One row of each card.
import { diagnose } from "./diagnoses.js";
import { bar, el, legend, line, note } from "./elements.js";
import { count, duration, joined, number, percent, poolName, queueOutlastsMean } from "./format.js";
import { poolLink } from "./location.js";

const queueOf = ({ waiting, max_wait }) => waiting > 0 && `${number(waiting)} waiting, up to ${duration(max_wait)}`;
const warnings = facts => facts.some(Boolean) ? el("span", "warn", joined(facts)) : el("span", "quiet", "none waiting");

export function poolRow(pool) {
  const parts = [["blue", pool.busy, "in use"], ["pale", pool.idle, "idle"], ["track", pool.size - pool.busy - pool.idle, "not open"]];
  return el("div", "row",
    line(el("b", "", poolLink(pool)), warnings([pool.paused && "Paused", queueOf(pool)])),
    bar(parts, pool.size),
    line(legend(parts), note(`${count(pool.clients, "client")} · ${pool.mode} mode`)));
}

export function budgetRow(budget) {
  if (budget.down) return el("div", "row", line(el("b", "", budget.server), el("span", "bad", "down")));
  const parts = [["blue", budget.ours, "ours"], ["pale", budget.free, "free to us"], ["violet", budget.leased, "in the rest of the fleet"],
    ["grey", budget.others, "used by others"], ["hatched", budget.kept, "kept in reserve"]];
  const facts = [budget.ceiling ? `The server's max_connections is ${number(budget.ceiling)}.` : "The server does not tell its limit.",
    budget.fleet && `Fleet ${budget.fleet} has ${count(budget.members, "member")}.`];
  return el("div", "row",
    line(el("b", "", budget.server), el("span", budget.free ? "quiet" : "warn", `${number(budget.ours)} of ${number(budget.allowed)} allowed`)),
    bar(parts, budget.ceiling), legend(parts), note(joined(facts, " ")));
}

export function hostRow(host) {
  const tone = host.health === "down" ? "bad" : host.problem ? "warn" : "quiet";
  const state = [host.role, host.health, host.lag > 0 && `${duration(host.lag)} behind`];
  const facts = [`database ${host.database}`, host.addr !== host.name && host.addr, host.share !== null && `${percent(host.share)} of reads`];
  return el("div", "row",
    line(el("b", "", `${host.name}:${host.port}`), el("span", tone, joined(state))),
    host.share !== null && bar([["blue", host.share]], 1),
    host.problem && el("span", "", host.problem),
    note(joined(facts)));
}

export function adviceRow(advice, names) {
  const { tone, title } = diagnose(advice);
  return el("div", "row",
    line(el("b", "", poolLink(advice)), el("span", tone, title)),
    el("span", "", joined([advice.cause, advice.action], " ")),
    note(joined([advice.evidence, names], " ")));
}

function nameOf(client) {
  if (client.addr === "*") return el("span", "quiet", "All others");
  return client.application ? el("b", "", client.application) : el("span", "quiet", "No application_name");
}

const originOf = client => note(client.addr === "*" ? poolName(client) : `${poolName(client)} · ${client.addr}`);
const timeOf = holder => holder.active_time + holder.idle_time + holder.pinned_time;

function holding({ held, idle, longest }) {
  if (held === 0) return el("span", "quiet", "holds none");
  if (longest < 1) return el("span", "", `holds ${number(held)}`);
  const facts = [`holds ${number(held)}, up to ${duration(longest)}`, idle > 0 && `${number(idle)} idle in transaction`];
  return el("span", idle > 0 ? "warn" : "", joined(facts));
}

export function holderRow(holder, _, all) {
  const kept = holder.session_mode ? ["grey", holder.pinned_time, "idle in session mode"] : ["violet", holder.pinned_time, "pinned"];
  const parts = [["blue", holder.active_time, "active"], ["amber", holder.idle_time, "idle in transaction"], kept];
  return el("div", "row",
    line(nameOf(holder), holding(holder)),
    bar(parts, Math.max(...all.map(timeOf))),
    line(legend(parts.filter(([, time]) => time >= timeOf(holder) / 100), duration), originOf(holder)));
}

export function applicationRow(application) {
  const { share, weight, reserved, max, shed, max_wait, mean_wait } = application;
  const facts = [
    `${percent(share)} of the pool`, !queueOutlastsMean(max_wait, mean_wait) && `mean wait ${duration(mean_wait)}`,
    shed > 0 && `${number(shed)} shed`, weight > 1 && `weight ${weight}`, reserved > 0 && `${number(reserved)} reserved`, max > 0 && `at most ${number(max)}`,
  ];
  return el("div", "row",
    line(nameOf(application), warnings([application.shedding && "Shedding", queueOf(application)])),
    bar([["blue", share]], 1),
    line(note(joined(facts)), note(poolName(application))));
}

export function pinRow(pin) {
  return el("div", "row",
    line(nameOf(pin), el("span", "", `for ${duration(pin.age)}`)),
    pin.statement && el("code", "", pin.statement),
    line(note(pin.reason), originOf(pin)));
}

export function queryRow(query) {
  const parts = [["blue", query.backend_time, "active"], ["amber", query.idle_time, "idle in transaction"]];
  const time = query.backend_time + query.idle_time;
  const facts = [
    count(query.calls, "call"), query.errors > 0 && count(query.errors, "error"), `p50 ${duration(query.p50)}`, `p99 ${duration(query.p99)}`,
    query.wait_time > 0 && `${duration(query.wait_time)} queued`,
  ];
  return el("div", "row",
    el("div", "statement", el("code", "", query.statement), el("span", "", percent(query.share))),
    bar(parts, query.share > 0 ? time / query.share : Infinity),
    line(legend(parts, duration), note(query.database)),
    note(joined(facts)));
}
