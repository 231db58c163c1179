// Errors and warnings.
import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { icon } from './icons.js';

const TITLES = { invalid: 'Cannot be run', refused: 'Refused', unreachable: 'Out of reach', failed: 'Failed', offline: 'No answer' };

/** The node puts commands between backquotes. */
const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h('code', part) : part));

export const notice = (tone, glyph, ...content) => h('div.notice', { class: tone, role: tone === 'calm' ? 'status' : 'alert' }, icon(glyph), h('div', content));

export function problemNotice(problem, ...extra) {
  if (!problem) return null;
  // A remedy may end with a line of the SQL and a caret, which line up only in a fixed font.
  const [, remedy, excerpt] = /^([^]*?)\n?( {2}.*\n +\^)?$/.exec(problem.remedy ?? '');
  return notice('bad', problem.kind === 'refused' ? 'ban' : 'error',
    h('strong', TITLES[problem.kind] ?? TITLES.failed),
    h('p', withCode(sentence(problem.cause.replace(/^refused: /, '')))),
    remedy && h('p.remedy', withCode(remedy)),
    excerpt && h('pre', excerpt),
    extra);
}

// How the node begins the warning of a partial or a released answer.
const PREAMBLE = /^the answer is (partial|released): /;

function titleOf(warning) {
  const [, kind] = PREAMBLE.exec(warning) ?? [];
  return kind ? `This answer is ${kind}` : 'Warning';
}

export function warningNotice(warnings) {
  return [...Map.groupBy(warnings || [], titleOf)].map(([title, texts]) =>
    notice('warn', 'warning', h('strong', title), texts.map((text) => h('p', withCode(sentence(text.replace(PREAMBLE, '')))))));
}
