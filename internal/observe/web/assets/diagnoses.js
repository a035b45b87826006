// The title and the colour of each diagnosis.

const titles = {
  server_down: "Server down",
  server_full: "Server full",
  paused: "Paused",
  blocked: "Blocked by a lock",
  refusing_clients: "Refusing clients",
  stalled: "Stalled",
  too_small: "Pool too small",
  idle_in_transaction: "Idle in transactions",
  pinned: "Held between transactions",
  crowded: "Crowded",
  server_overloaded: "Server overloaded",
  too_big: "Bigger than needed",
  ok: "Well sized",
  too_little_data: "Too little data",
};
const faultTones = { failing: "bad", degraded: "warn" };
const harmlessTones = { ok: "good", too_big: "quiet", too_little_data: "quiet" };

export function diagnose({ diagnosis, severity }) {
  // A pool can have nothing to change and still keep its clients waiting just now.
  if (severity in faultTones && diagnosis in harmlessTones) return { tone: faultTones[severity], title: "Clients are waiting" };
  return { tone: faultTones[severity] ?? harmlessTones[diagnosis] ?? "warn", title: titles[diagnosis] ?? diagnosis };
}
