// Replaces a part of the page without disturbing the reader.

function hasSelectedText(parent) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(parent);
}

// replace leaves alone what is unchanged, and keeps the keyboard on the link that it was on.
export function replace(parent, nodes) {
  const same = nodes.length === parent.childNodes.length && nodes.every((node, i) => node.isEqualNode(parent.childNodes[i]));
  if (same) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.href;
  parent.replaceChildren(...nodes);
  [...parent.querySelectorAll("a")].find(link => link.href === focused)?.focus({ preventScroll: true });
}

// fill is replace, but for text that the reader is clicking or has selected to copy. A sign says that the latter is frozen.
export function fill(parent, nodes) {
  const frozen = hasSelectedText(parent);
  parent.classList.toggle("frozen", frozen);
  if (!frozen && !parent.matches(":active")) replace(parent, nodes);
}
