// Numbers, counts and durations as words.

export const number = n => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

export const count = (n, one, many = `${one}s`) => `${number(n)} ${number(n) === "1" ? one : many}`;

export const percent = share => `${number(100 * share)}%`;

// joined leaves out the facts that are false or empty.
export const joined = (facts, separator = " · ") => facts.filter(Boolean).join(separator);

export function duration(seconds) {
  const [size, unit] = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]].find(([size]) => seconds >= size) ?? [1e-6, "µs"];
  return seconds === 0 ? "0 ms" : `${number(seconds / size)} ${unit}`;
}

// poolName also names a fault of no pool, which has "*" for its user, or for its database too.
export function poolName({ database, user }) {
  if (database === "*") return "All databases";
  return user === "*" ? database : `${database} / ${user}`;
}

// queueOutlastsMean is true in a stall. A mean counts only the clients that got a backend, so it then hides the wait.
export const queueOutlastsMean = (longestWait, meanWait) => longestWait >= 1 && longestWait > meanWait;
