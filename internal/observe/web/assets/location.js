// The page's URL. The chosen pool is in its fragment, which survives a reload and the redirect after a login.
import { el, link } from "./elements.js";
import { poolName } from "./format.js";

const timeout = 5000;

export const chosenPool = () => new URLSearchParams(location.hash.slice(1)).get("pool") ?? "";

// fragmentOf takes an empty ID for all pools.
export const fragmentOf = id => `#pool=${id}`;

export function poolLink(row) {
  const isOfPool = row.database !== "*" && row.user !== "*";
  return isOfPool ? link(fragmentOf(row.id), poolName(row)) : el("span", "", poolName(row));
}

// load returns a route's JSON, or null if the pooler does not answer.
export async function load(route, parameters) {
  // A page opened as http://user:password@host/ may fetch only a URL without them.
  const url = new URL(`${route}?${new URLSearchParams(parameters)}`, location.origin + location.pathname);
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(timeout) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}
