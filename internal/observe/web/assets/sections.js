// What each card says about one status.json.
import { el, link } from "./elements.js";
import { count, number, poolName } from "./format.js";
import { chosenPool, fragmentOf } from "./location.js";
import { adviceRow, applicationRow, budgetRow, holderRow, hostRow, pinRow, poolRow, queryRow } from "./rows.js";

const empty = (...words) => el("p", "empty", ...words);

// listing shows the first rows of a list, and names the console command that has the rest.
function listing({ rows, total }, most, row, command, none) {
  const shown = rows.slice(0, most).map(row);
  if (total > shown.length) shown.push(el("p", "row quiet small", `${command} has ${number(total - shown.length)} more.`));
  return total ? shown : [empty(none)];
}

// withClients asks for a login in place of a card that names clients.
function withClients(what, rows) {
  return ({ clients }) => clients ? rows(clients) : [empty(link(`login${location.hash}`, "Log in"), ` as a console user to see ${what}.`)];
}

function scope({ only, totals }) {
  if (only) return [el("p", "", "Showing ", el("b", "", poolName(only)), " · ", link(fragmentOf(""), "Show all pools"))];
  if (chosenPool()) return [el("p", "warn", "The chosen pool does not exist now, so all pools are shown.")];
  return [el("p", "quiet", totals.pools > 1 && `Showing all ${count(totals.pools, "pool")}`)];
}

function noPins({ holders }) {
  const inSessionMode = holders.rows.some(holder => holder.session_mode && holder.held > 0);
  return inSessionMode ? "No client is pinned. In session mode every client keeps its server connection: see Holders." : "No client is pinned.";
}

// sections has, for each element's id, the function that makes its rows.
export const sections = {
  scope,
  pools: ({ pools }) => listing(pools, 8, poolRow, "SHOW POOLS", "No client has connected yet."),
  hosts: ({ hosts }) => listing(hosts, 6, hostRow, "SHOW HOSTS", "No host has been tried yet."),
  budgets: ({ budgets }) => budgets.length ? budgets.map(budgetRow) : [empty("No server is in use, or server_budget is off.")],
  advice: ({ advice, clients }) =>
    listing(advice, 4, row => adviceRow(row, clients?.advice_names[row.id]), "SHOW ADVICE", "Advice needs some traffic first."),
  applications: withClients("the applications", ({ applications }) =>
    listing(applications, 8, applicationRow, "SHOW APPLICATIONS", "No application has used a pool lately.")),
  queries: withClients("the statements", ({ queries }) =>
    listing(queries, 6, queryRow, "SHOW QUERIES", "No statement has been counted yet.")),
  holders: withClients("the clients' names", ({ holders }) =>
    listing(holders, 8, holderRow, "SHOW HOLDERS", "No client has held a server connection lately.")),
  pins: withClients("pinned clients", clients => listing(clients.pins, 8, pinRow, "SHOW PINS", noPins(clients))),
};
