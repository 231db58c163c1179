// An answer as bars or lines, with the choice of its columns.
import { h, onResize, patch } from '../lib/dom.js';
import { count, plural, visible } from '../lib/format.js';
import { linesOf, numberOf, suggest } from '../lib/series.js';
import { isNumeric } from '../lib/sql.js';
import { legend, linePlot } from './lineplot.js';
import { empty } from './widgets.js';

const MAX_BARS = 50;

function bars(rows, { x, y, split }) {
  const values = rows.map((row) => numberOf(row[y])).map((value) => (Number.isFinite(value) ? value : 0));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const share = (value) => value / (high - low || 1);
  return h('ol.bars', { tabindex: 0, 'aria-label': 'Bar chart' }, rows.map((row, i) => {
    const name = [x < 0 ? `row ${i + 1}` : row[x], ...(split < 0 ? [] : [row[split]])].map((part) => visible(part ?? 'NULL').slice(0, 100)).join(' · ');
    return h('li',
      h('span.clip', { title: name }, name),
      h('span.bar', { vars: { from: share(Math.min(0, values[i]) - low), share: share(Math.abs(values[i])) } }),
      h('span.clip', row[y] ?? 'NULL'));
  }));
}

export function createChart() {
  let columns = [];
  let rows = [];
  let choice = { y: -1 };
  // The place on the x axis whose values the legend gives, or null for the last.
  let cursor = null;
  const controls = h('div.chart-controls');
  const plot = h('div.plot');
  const foot = h('div.chart-foot');

  function chooser(key, text, options) {
    const onchange = ({ target }) => {
      [choice[key], cursor] = [options[target.selectedIndex][0], null];
      draw();
    };
    return h('label', text, h('select', { onchange }, options.map(([value, name]) => h('option', { selected: value === choice[key] }, name))));
  }

  function drawControls() {
    const all = columns.map(({ name }, i) => [i, name]);
    controls.hidden = choice.y < 0;
    controls.replaceChildren(
      chooser('kind', 'Show', [['bar', 'bars'], ['line', 'lines']]),
      chooser('y', 'of', all.filter(([i]) => isNumeric(columns[i].type))),
      chooser('x', 'by', [[-1, 'row'], ...all]),
      chooser('split', 'for each', [[-1, '(none)'], ...all]));
  }

  function drawLines() {
    const data = linesOf(columns, rows, choice);
    patch(foot, legend(data, cursor, choice), h('p.hint',
      data.total > data.lines.length && `Only ${data.lines.length} of ${count(data.total)} lines are drawn. `,
      data.skipped > 0 && `Left out for having no value: ${plural(data.skipped, 'row')}.`));
    const point = (x) => {
      cursor = x;
      drawLines();
    };
    if (!data.lines.length) patch(plot, empty('chart', 'Nothing to draw yet'));
    else patch(plot, linePlot(data, { width: plot.clientWidth, height: plot.clientHeight, title: columns[choice.y].name, cursor, point }));
  }

  function draw() {
    if (!plot.clientWidth) return;
    if (choice.y < 0) {
      patch(plot, empty('chart', 'Nothing to chart', 'A chart needs a column of numbers.'));
      patch(foot);
    } else if (choice.kind === 'bar') {
      patch(plot, bars(rows.slice(0, MAX_BARS), choice));
      patch(foot, rows.length > MAX_BARS && h('p.hint', `Only the first ${MAX_BARS} of ${count(rows.length)} rows are drawn.`));
    } else {
      drawLines();
    }
  }

  onResize(plot, draw);
  return {
    element: h('div.chart', controls, plot, foot),
    /** The user's choice stands for as long as the columns are alike. */
    show(nextColumns, nextRows) {
      const alike = JSON.stringify(nextColumns) === JSON.stringify(columns);
      [columns, rows] = [nextColumns, nextRows];
      if (!alike) {
        [choice, cursor] = [suggest(columns, rows), null];
        drawControls();
      }
      draw();
    },
  };
}
