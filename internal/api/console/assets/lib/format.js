// Quantities in words.

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

function scaled(value, units) {
  let step = 0;
  for (; value >= 999.5 && step < units.length - 1; step++) value /= 1000;
  return `${threeDigits.format(value)} ${units[step]}`;
}

export const count = (n) => whole.format(n);
export const roughly = (n) => (n < 10_000 ? count(n) : short.format(n));
export const plural = (n, noun, say = count) => `${say(n)} ${noun}${n === 1 ? '' : 's'}`;
export const bytes = (n) => scaled(n, ['B', 'kB', 'MB', 'GB', 'TB']);
export const rate = (bytesPerSecond) => scaled(Number((bytesPerSecond * 8).toPrecision(2)), ['bit/s', 'kbit/s', 'Mbit/s', 'Gbit/s']);
export const percent = (share) => `${Math.round(share * 100)}%`;

export function duration(ms) {
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 59_950) return `${threeDigits.format(ms / 1000)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${count(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

/** Gives a time in the browser's zone, as 2026-01-31 09:30:00. */
export function dateTime(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ');
}

export const clock = (time) => dateTime(time).slice(11);

export const labelText = ({ level, allow = [] }) =>
  `level ${level}${allow.map((terms, i) => `${i ? ' and' : ', only for'} ${terms.join(' or ') || 'its owner'}`).join('')}`;

/** Writes rising whole numbers with their runs shortened, as 1–4, 7. */
export function ranges(numbers) {
  const runs = [];
  for (const n of numbers) {
    if (runs.at(-1)?.at(-1) === n - 1) runs.at(-1).push(n);
    else runs.push([n]);
  }
  return runs.map((run) => (run.length > 1 ? `${run[0]}–${run.at(-1)}` : run[0])).join(', ');
}

/** Names a few, and counts the rest. */
export const few = (names, most = 3) => (names.length > most ? `${names.slice(0, most - 1).join(', ')} and ${count(names.length - most + 1)} more` : names.join(', '));

/** Turns a cause into a sentence. */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? '' : '.');

/** Gives a sign for each character that would be unseen, or would reorder those around it. */
export const visible = (text) =>
  text
    .replace(/\r?\n/g, '↵')
    .replace(/[\0-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, '\ufffd');
