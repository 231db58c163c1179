// Draws the lines of lib/series.js. Each has its own dashes as well as its own colour.
import { h, s } from '../lib/dom.js';
import { visible } from '../lib/format.js';
import { numberTicks, timeTicks } from '../lib/series.js';

// Past this, dots would hide the line.
const MAX_DOTS = 40;

const plain = new Intl.NumberFormat('en', { maximumSignificantDigits: 15 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 15 });

function tickText(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return value.toExponential();
  return size < 1e4 ? String(value) : (size < 1e6 ? plain : short).format(value);
}

function xTicks({ scale, names }, low, high, count) {
  if (scale === 'time') return timeTicks(low, high, count);
  const inside = numberTicks(low, high, count).filter((at) => at >= low && at <= high);
  if (scale === 'number') return inside.map((at) => ({ at, text: tickText(at) }));
  return inside.filter(Number.isInteger).map((at) => ({ at, text: visible(names[at] ?? 'NULL').replace(/^(.{11}).{2,}/su, '$1…') }));
}

/** point(x) is called with the place that the pointer or the arrow keys choose, and with null when they leave. */
export function linePlot(data, { width, height, title, cursor, point }) {
  const points = data.lines.flatMap((line) => line.points);
  const places = [...new Set(points.map((p) => p.x))].sort((a, b) => a - b);
  const [low, high] = [places[0], places.at(-1)];
  const values = points.map((p) => p.y);
  const ticks = numberTicks(Math.min(...values), Math.max(...values), Math.max(2, Math.floor(height / 50)));
  const [left, right, top, bottom] = [22 + 7 * Math.max(...ticks.map((tick) => tickText(tick).length)), width - 36, 14, height - 28];
  const xOf = (x) => left + (high > low ? (x - low) / (high - low) : 0.5) * (right - left);
  const yOf = (y) => bottom - ((y - ticks[0]) / (ticks.at(-1) - ticks[0]) || 0) * (bottom - top);

  const onpointermove = ({ offsetX }) => point(places.reduce((a, b) => (Math.abs(xOf(b) - offsetX) < Math.abs(xOf(a) - offsetX) ? b : a)));
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    point(places[places.indexOf(cursor ?? high) + step] ?? cursor);
  };
  const leave = () => point(null);

  return s('svg.lineplot', {
    width, height, role: 'img', tabindex: 0, 'aria-label': `Line chart of ${title}. The arrow keys read its values.`, onpointermove, onkeydown, onpointerleave: leave, onblur: leave,
  },
  s('g.axis', ticks.map((tick) => [
    s('path', { d: `M${left} ${Math.round(yOf(tick)) + 0.5}H${right}` }),
    s('text', { x: left - 8, y: yOf(tick) + 4, 'text-anchor': 'end' }, tickText(tick)),
  ])),
  s('g.axis', xTicks(data, low, high, Math.max(3, Math.floor((right - left) / 72))).map(({ at, text }) => s('text', { x: xOf(at), y: bottom + 19, 'text-anchor': 'middle' }, text))),
  s('g', places.includes(cursor) && s('path.cursor', { d: `M${xOf(cursor)} ${top}V${bottom}` })),
  data.lines.map((line, i) => s('g.series', { class: `series-${i}` },
    s('path', { d: `M${line.points.map((p) => `${xOf(p.x).toFixed(1)} ${yOf(p.y).toFixed(1)}`).join('L')}` }),
    line.points.filter((p) => line.points.length <= MAX_DOTS || p.x === (cursor ?? high)).map((p) => s('circle', { cx: xOf(p.x), cy: yOf(p.y), r: p.x === cursor ? 4.5 : 2.5 })))));
}

/** Names each line, with its exact value at the cursor, or else its last. */
export function legend({ lines }, cursor, { x, y }) {
  const chosen = lines.map((line) => line.points.findLast((p) => cursor === null || p.x === cursor));
  const place = cursor !== null && chosen.find(Boolean);
  return h('ul.legend', { 'aria-live': place ? 'polite' : 'off' },
    lines.map((line, i) => h('li',
      s('svg.series', { class: `series-${i}`, width: 26, height: 8, 'aria-hidden': true }, s('path', { d: 'M1 4H25' })),
      h('span.clip', visible(line.name)), h('b', chosen[i]?.row[y] ?? '–'))),
    lines.length > 0 && h('li.muted', place ? `at ${place.row[x] ?? place.x}` : 'at the last point'));
}
