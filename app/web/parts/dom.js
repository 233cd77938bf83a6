// The only way that anything reaches the page. Text becomes text nodes, so it can never become markup.

/** An attribute named `on…` is a listener. False, null and undefined are left out, as attributes or children. */
export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (present(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(present));
  return node;
}

function present(value) {
  return value !== false && value != null;
}
