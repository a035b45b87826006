// Puts the pooler's worst diagnosis into words. The page judges nothing itself.
import { diagnose } from "./diagnoses.js";
import { el } from "./elements.js";
import { count, duration, joined } from "./format.js";
import { poolLink } from "./location.js";

const states = {
  stopping: { title: "Shutting down", meaning: "No new clients are accepted." },
  paused: { title: "Paused", meaning: "Clients wait until RESUME." },
  suspended: { title: "Suspended", meaning: "Clients wait until RESUME." },
};

function overview({ pools, clients, busy, idle, waiting, max_wait }) {
  if (pools === 0) return "A pool appears with its first client.";
  const queue = waiting > 0 ? `Waiting: ${count(waiting, "client")}, for up to ${duration(max_wait)}.` : "No client is waiting.";
  return `${count(clients, "client")} on ${count(busy + idle, "server connection")}, in ${count(pools, "pool")}. ${queue}`;
}

function fault({ state, totals, headline, clients }) {
  const others = headline.other_pools > 0 && `${count(headline.other_pools, "other pool has", "other pools have")} a fault too.`;
  return {
    ...diagnose(headline),
    pool: headline.database !== "*" && poolLink(headline),
    detail: [
      el("p", "", joined([headline.cause, clients?.advice_names[headline.id]], " ")),
      el("p", "", el("b", "", headline.action)),
      el("p", "quiet", joined([state === "stopping" && "The pooler is shutting down.", others, overview(totals)], " ")),
    ],
  };
}

// verdict returns a tone, a title, paragraphs of detail, and the link to a pool if one is at fault.
export function verdict(status) {
  if (status.headline) return fault(status);
  const state = states[status.state];
  const detail = [el("p", "quiet", joined([state?.meaning, overview(status.totals)], " "))];
  if (state) return { tone: "warn", title: state.title, detail };
  return { tone: "good", title: status.totals.clients > 0 ? "Serving clients" : "Ready", detail };
}

export function silence(heardAt) {
  const since = heardAt && `The figures below are from ${heardAt.toLocaleTimeString()}.`;
  return { tone: "bad", title: "The pooler does not answer", detail: [el("p", "quiet", joined([since, "This page keeps trying."], " "))] };
}
