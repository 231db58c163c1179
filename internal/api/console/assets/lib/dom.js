// Builds and updates elements. A string is only ever text, or the value of an attribute that our code names.

const handlers = new WeakMap();

const nodesOf = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : new Text(child)));

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split('.');
  const element = create(tag);
  const { class: more, vars = {}, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...[classes, more].flat().filter(Boolean));
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) {
      element[name] = value;
      handlers.set(element, [...(handlers.get(element) ?? []), name]);
    } else if (value != null && (value !== false || name.startsWith('aria-'))) {
      element.setAttribute(name, value);
    }
  }
  element.append(...nodesOf(rest));
  return element;
}

/** h('a.big', { href, class: [...], vars: { size: 2 }, onclick }, ...children). Empty children are left out. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

/** As h, for SVG. */
export const s = (selector, ...rest) => build((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag), selector, rest);

/** Makes an element's children like new ones, in place, so that focus, selection and scrolling outlast a refresh. data-key tells siblings apart. */
export function patch(parent, ...children) {
  let old = parent.firstChild;
  for (const next of nodesOf(children)) {
    let match = old;
    while (match && (match.nodeName !== next.nodeName || match.dataset?.key !== next.dataset?.key)) match = match.nextSibling;
    if (!match) {
      parent.insertBefore(next, old);
      continue;
    }
    while (old !== match) old = drop(old);
    update(match, next);
    old = match.nextSibling;
  }
  while (old) old = drop(old);
}

function drop(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

function update(old, next) {
  if (old instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue; // what the user unfolded stays so
    if (name === 'style') old.style.cssText = next.style.cssText; // the page's policy forbids the attribute
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of [...(handlers.get(old) ?? []), ...(handlers.get(next) ?? [])]) old[name] = next[name];
  handlers.set(old, handlers.get(next));
  patch(old, [...next.childNodes]);
}

/** Calls draw when an element's size has changed. It waits for the next frame, as draw may change the size again. */
export function onResize(element, draw) {
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(element);
}
