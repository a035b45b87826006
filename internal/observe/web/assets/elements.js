// The page's building blocks. Strings only ever become text nodes, so no name can be markup.
import { number } from "./format.js";
import { textNodes } from "./text.js";

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean).flatMap(child => typeof child === "string" ? textNodes(child) : child));
  return node;
}

export function link(href, ...children) {
  const node = el("a", "", ...children);
  node.href = href;
  return node;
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

export const note = (...children) => el("span", "quiet small", ...children);

export const byId = id => document.getElementById(id);
