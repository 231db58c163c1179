import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { iconButton } from './widgets.js';

/** Turns the pages of a list, if it has more than one. turnTo gets the index of a page's first item. */
export function pager(first, size, total, turnTo) {
  if (total <= size) return null;
  // A button that was truly disabled would lose the focus at the last page.
  const turn = (glyph, name, to) => {
    const possible = to >= 0 && to < total;
    return iconButton(glyph, name, { 'aria-disabled': !possible, onclick: () => possible && turnTo(to) });
  };
  return h('div.pager',
    h('span', `${count(first + 1)}–${count(Math.min(first + size, total))} of ${count(total)}`),
    turn('left', 'Previous page', first - size),
    turn('right', 'Next page', first + size));
}
