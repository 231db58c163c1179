// The small pieces of which the views are made.
import { h } from '../lib/dom.js';
import { labelText } from '../lib/format.js';
import { icon } from './icons.js';

export const button = (glyph, text, attributes) => h('button.button', { type: 'button', ...attributes }, glyph && icon(glyph), h('span', text));

export const iconButton = (glyph, name, attributes) => h('button.button.bare', { type: 'button', title: name, 'aria-label': name, ...attributes }, icon(glyph));

/** Words for a screen reader alone. */
export const spoken = (text) => h('span.spoken', text);

/** A privacy label. A lock says that it has an allow list too. */
export const badge = (label) =>
  h('span.badge', { class: `level-${Math.min(label.level, 3)}`, role: 'img', title: labelText(label), 'aria-label': labelText(label) },
    `L${label.level}`, label.allow?.length > 0 && icon('lock'));

const STATES = {
  alive: ['good', 'check'], done: ['good', 'check'], sent: ['good', 'check'],
  running: ['busy', 'stream'], starting: ['busy', 'busy'],
  waiting: ['warn', 'history'], interrupted: ['warn', 'warning'], unavailable: ['warn', 'warning'], missing: ['warn', 'warning'], partial: ['warn', 'warning'],
  down: ['bad', 'error'], failed: ['bad', 'error'], refused: ['bad', 'ban'],
};

/** A state as a word, a shape and a colour. */
export function status(state) {
  const [tone, glyph] = STATES[state] ?? ['calm', 'stop'];
  return h('span.status', { class: tone }, icon(glyph), state);
}

/** A bar that repeats a figure beside it. */
export const meter = (share, tone) => h('span.meter', { class: tone, vars: { share: Math.min(1, share || 0) }, 'aria-hidden': true });

/** A list of [name, value], without those that have no value. */
export const facts = (pairs, kind) => h('dl.facts', { class: kind }, pairs.filter(([, value]) => value).map(([name, value]) => h('div', h('dt', name), h('dd', value))));

export const empty = (glyph, title, ...words) => h('div.empty', h('span.emblem', icon(glyph)), h('h3', title), words.map((part) => h('p', part)));

export const loading = () => h('div.empty', h('span.emblem', icon('busy')), h('p', 'Loading…'));

export const heading = (title, words, ...extra) => h('div.heading', h('div', h('h1', title), h('p', words)), extra);

export function checkbox(text, title) {
  const input = h('input', { type: 'checkbox' });
  return { input, element: h('label.check', { title }, input, text) };
}

/** A choice of one among a few [value, text, glyph]. They are radio buttons, so the arrow keys work. */
export function segments(name, options, choose) {
  return h('div.segments', { role: 'radiogroup', 'aria-label': name }, options.map(([value, text, glyph], i) =>
    h('label', h('input.spoken', { type: 'radio', name, value, checked: i === 0, onchange: () => choose(value) }), glyph && icon(glyph), text)));
}

/** A button that unfolds a list. itemsOf gives [content, action] for each, at that moment. */
export function menu(glyph, text, itemsOf, none) {
  const list = h('div.menu-list', { hidden: true });
  const opener = button(glyph, text, { 'aria-expanded': false, onclick: () => show(list.hidden) });
  const element = h('div.menu', { 'data-menu': text }, opener, list);

  function show(open) {
    list.hidden = !open;
    opener.setAttribute('aria-expanded', open);
    if (!open) return;
    const items = itemsOf().map(([content, act]) => h('button', { type: 'button', onclick: () => [close(), act()] }, content));
    list.replaceChildren(...(items.length ? items : [h('p', none)]));
    items[0]?.focus();
  }
  function close() {
    opener.focus();
    show(false);
  }

  element.addEventListener('keydown', (event) => {
    const step = { ArrowDown: 'nextElementSibling', ArrowUp: 'previousElementSibling' }[event.key];
    if (list.hidden || (!step && event.key !== 'Escape')) return;
    event.preventDefault();
    event.stopPropagation();
    if (step) event.target[step]?.focus();
    else close();
  });
  for (const type of ['focusin', 'pointerdown']) document.addEventListener(type, (event) => element.contains(event.target) || show(false));
  return element;
}

/** Shows a dialog, and resolves to whether the action was chosen. */
export function dialog(title, content, action) {
  const element = h('dialog', { 'aria-label': title },
    h('h2', title), content,
    h('div.actions',
      button(null, action ? 'Go back' : 'Close', { autofocus: true, onclick: () => element.close() }),
      action && button(null, action, { class: 'danger', onclick: () => element.close('yes') })));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.onclose = () => {
      element.remove();
      resolve(element.returnValue === 'yes');
    };
  });
}
