// An answer's rows of text, as the numbers of a chart.
import { isNumeric, isTemporal } from './sql.js';

export const MAX_SERIES = 6;

/** Chooses what to draw: { kind, x, y, split }, by the columns' indexes, with -1 for none. */
export function suggest(columns, rows) {
  const find = (test) => columns.findIndex((column, i) => test(column.type, i));
  const y = columns.findLastIndex((column) => isNumeric(column.type));
  const time = find(isTemporal);
  const text = find((type) => !isNumeric(type) && !isTemporal(type));
  if (time >= 0) return { kind: 'line', x: time, y, split: text };
  const x = find((_, i) => i !== y && i !== text);
  // Bars of one name could not be told apart.
  const repeats = text >= 0 && new Set(rows.map((row) => row[text])).size < rows.length;
  if (repeats && x >= 0) return isNumeric(columns[x].type) ? { kind: 'line', x, y, split: text } : { kind: 'bar', x: text, y, split: x };
  if (text >= 0) return { kind: 'bar', x: text, y, split: -1 };
  return { kind: x < 0 ? 'bar' : 'line', x, y, split: -1 };
}

/** It is not finite for NULL, NaN and the infinities. */
export const numberOf = (text) => (text === null ? NaN : Number(text));

/** Reads a date or a timestamp as { ms, offset }. One with no zone counts as UTC, so that it is shown as it was written. */
function timeOf(text) {
  const [, day, time = '00:00:00', sign, hours = 0, minutes = 0] = /^(\d{4}-\d\d-\d\d)(?: ([\d:.]+))?(?:([-+])(\d\d)(?::(\d\d))?)?$/.exec(text) ?? [];
  const offset = (sign === '-' ? -1 : 1) * (hours * 60 + Number(minutes)) * 60_000;
  return { ms: Date.parse(`${day}T${time}Z`) - offset, offset };
}

/** Groups rows into lines of { x, y, row }. Times are all in the zone of the first, and text is placed by its first appearance. */
export function linesOf(columns, rows, { x, y, split }) {
  const type = columns[x]?.type ?? '';
  const scale = isTemporal(type) ? 'time' : isNumeric(type) || x < 0 ? 'number' : 'text';
  const names = scale === 'text' ? [...new Set(rows.map((row) => row[x]))] : [];
  const zone = scale === 'time' ? timeOf(rows.find((row) => row[x] !== null)?.[x]).offset : 0;
  const place = {
    time: (row) => timeOf(row[x]).ms + zone,
    number: (row, i) => (x < 0 ? i + 1 : numberOf(row[x])),
    text: (row) => names.indexOf(row[x]),
  }[scale];
  const points = rows.map((row, i) => ({ x: place(row, i), y: numberOf(row[y]), row })).filter((p) => Number.isFinite(p.x) && Number.isFinite(p.y));
  const groups = [...Map.groupBy(points, (point) => (split < 0 ? columns[y].name : point.row[split]))];
  const lines = groups.map(([name, list]) => ({ name: name ?? 'NULL', points: list.sort((a, b) => a.x - b.x) }));
  // By name, so that a live line keeps its look as rows come and go.
  lines.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  return { scale, names, lines: lines.slice(0, MAX_SERIES), total: lines.length, skipped: rows.length - points.length };
}

/** Returns about so many round values that span a range. */
export function numberTicks(low, high, count) {
  const span = high - low;
  if (!(span > Math.abs(high) * 1e-12)) {
    const room = Math.abs(high) / 10 || 1;
    return numberTicks(low - room, high + room, count);
  }
  const unit = 10 ** Math.floor(Math.log10(span / count));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= span / count);
  if (!(step > 0 && Number.isFinite(step))) return [low, high];
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(15)));
}

const DAY = 86_400;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];

/** Returns at most so many round times within a range, each as { at, text }. */
export function timeTicks(low, high, count) {
  const least = (high - low) / 1000 / count;
  const seconds = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const [from, to] = seconds >= DAY ? [0, 10] : high - low > DAY * 1000 ? [5, 16] : [11, seconds < 60 ? 19 : 16];
  const ticks = [];
  for (let at = Math.ceil(low / 1000 / seconds) * seconds * 1000; at <= high; at += seconds * 1000) ticks.push(at);
  return (ticks.length ? ticks : [low]).map((at) => ({ at, text: new Date(at).toISOString().slice(from, to).replace('T', ' ') }));
}
