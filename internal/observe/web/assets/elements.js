// The page's building blocks. Strings only ever become text nodes, so no name can be markup.

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

// fill leaves alone what is unchanged, and what the reader is selecting to copy.
export function fill(parent, nodes) {
  const selection = getSelection();
  const same = nodes.length === parent.children.length && nodes.every((node, i) => node.isEqualNode(parent.children[i]));
  if (!same && (selection.isCollapsed || !parent.contains(selection.anchorNode))) parent.replaceChildren(...nodes);
}

// bar draws parts, each [colour, amount, label], as shares of whole.
export function bar(parts, whole) {
  const total = Math.max(whole, parts.reduce((sum, [, amount]) => sum + amount, 0));
  return el("div", "bar", ...parts.filter(([, amount]) => amount > 0).map(([colour, amount]) => {
    const part = el("i", colour);
    part.style.width = `${100 * amount / total}%`;
    return part;
  }));
}

export function legend(parts, format = number) {
  return el("div", "legend", ...parts.filter(([, amount]) => amount > 0).map(([colour, amount, label]) =>
    el("span", "", el("i", colour), `${format(amount)} ${label}`)));
}

export const line = (left, right) => el("div", "line", left, right);

export const poolName = pool => `${pool.database} / ${pool.user}`;

export const number = n => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  const [size, unit] = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]].find(([size]) => seconds >= size) ?? [1e-6, "µs"];
  return seconds === 0 ? "0 ms" : `${number(seconds / size)} ${unit}`;
}
