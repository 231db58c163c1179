// An answer as a table, a page at a time. The arrow keys move in it, and Enter shows a whole value.
import { h, patch } from '../lib/dom.js';
import { visible } from '../lib/format.js';
import { isNumeric } from '../lib/sql.js';
import { pager } from './pager.js';
import { dialog } from './widgets.js';

const PAGE_ROWS = 100;
const PAGE_CELLS = 5000;
const CELL_LENGTH = 200;

function content(value) {
  if (value === null) return h('span.absent', 'NULL');
  if (value === '') return h('span.absent.blank', 'empty');
  return visible(value.length > CELL_LENGTH ? `${value.slice(0, CELL_LENGTH)}…` : value);
}

export function createGrid(name) {
  let columns = [];
  let rows = [];
  let first = 0;
  let cursor = [0, 0];
  const table = h('table.grid', { role: 'grid', 'aria-label': name, onkeydown: press, onclick: point, ondblclick: inspect });
  const scroller = h('div.scroller', table);
  const footer = h('div');
  const pageSize = () => Math.max(5, Math.min(PAGE_ROWS, Math.floor(PAGE_CELLS / columns.length)));
  const cellAt = ([r, c]) => table.tBodies[0].rows[r]?.cells[c + 1];

  function moveTo(place) {
    const cell = place[1] >= 0 && cellAt(place);
    if (!cell) return;
    cellAt(cursor).tabIndex = -1;
    cursor = place;
    cell.tabIndex = 0;
    cell.focus();
  }

  function point(event) {
    const cell = event.target.closest('td');
    if (!cell) return;
    moveTo([cell.parentNode.sectionRowIndex, cell.cellIndex - 1]);
    if (cell.scrollWidth > cell.clientWidth && event.pointerType === 'touch') inspect(event);
  }

  function inspect(event) {
    if (!event.target.closest('td')) return;
    const value = rows[first + cursor[0]][cursor[1]];
    dialog(columns[cursor[1]].name, h('pre.value', { tabindex: 0 }, value || content(value)));
  }

  function press(event) {
    const [r, c] = cursor;
    const last = table.tBodies[0].rows.length - 1;
    const place = {
      ArrowUp: [r - 1, c], ArrowDown: [r + 1, c], ArrowLeft: [r, c - 1], ArrowRight: [r, c + 1],
      Home: [r, 0], End: [r, columns.length - 1], PageUp: [Math.max(0, r - 10), c], PageDown: [Math.min(last, r + 10), c],
    }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!place && event.key !== 'Enter')) return;
    event.preventDefault();
    if (place) moveTo(place);
    else inspect(event);
  }

  function turnTo(row) {
    [first, cursor] = [row, [0, cursor[1]]];
    scroller.scrollTop = 0;
    draw();
  }

  function draw() {
    const kinds = columns.map((column) => isNumeric(column.type) && 'numeric');
    patch(table,
      h('thead', h('tr',
        h('th.ordinal', { scope: 'col', 'aria-label': 'Row' }),
        columns.map(({ name: title, type }, c) => h('th', { scope: 'col', class: kinds[c], title: `${title}: ${type}` }, h('b', visible(title)), h('small', type.toLowerCase()))))),
      h('tbody', rows.slice(first, first + pageSize()).map((row, r) => h('tr',
        h('th.ordinal', { scope: 'row' }, first + r + 1),
        row.map((value, c) => h('td', { class: kinds[c], tabindex: r === cursor[0] && c === cursor[1] ? 0 : -1 }, content(value)))))));
    patch(footer, pager(first, pageSize(), rows.length, turnTo));
  }

  return {
    element: h('div.grid-box', scroller, footer),
    /** The same columns again mean more of the same answer, which keeps its page and cursor. */
    show(nextColumns, nextRows) {
      if (nextColumns !== columns) {
        [first, cursor] = [0, [0, 0]];
        scroller.scrollTo(0, 0);
      }
      [columns, rows] = [nextColumns, nextRows];
      draw();
    },
  };
}
