// An SQL editor: a real textarea, whose letters are drawn by a coloured copy behind it.
import { h } from '../lib/dom.js';
import { clock } from '../lib/format.js';
import { errorIndex, tokensOf } from '../lib/sql.js';
import { tab } from '../lib/storage.js';
import { menu } from './widgets.js';

// Longer text has no colours, so that typing stays quick.
const MAX_COLOURED = 20_000;
const MAX_HISTORY = 50;

const tokensToColour = (sql) => (sql.length > MAX_COLOURED ? [{ kind: 'plain', text: sql, at: 0 }] : tokensOf(sql));
const span = ({ kind }, text, wrong) => (wrong || !['plain', 'word'].includes(kind) ? h('span', { class: [`sql-${kind}`, wrong && 'sql-wrong'] }, text) : text);

export const highlighted = (sql) => tokensToColour(sql).map((token) => span(token, token.text));

/** Returns an element for each line, with a mark on the token at an index, unless that is -1. */
function linesOf(sql, wrongAt) {
  const tokens = tokensToColour(sql);
  // An error at the end of the text is marked on its last word.
  const wrong = sql.length <= MAX_COLOURED && tokens.findLast((token) => token.at <= wrongAt && token.text.trim());
  const lines = [[]];
  for (const token of tokens) {
    token.text.split('\n').forEach((text, i) => {
      if (i > 0) lines.push([]);
      if (text) lines.at(-1).push(span(token, text, token === wrong));
    });
  }
  const wrongLine = wrongAt < 0 ? -1 : sql.slice(0, wrongAt).split('\n').length - 1;
  return lines.map((line, i) => h('div', { class: i === wrongLine && 'wrong' }, line));
}

/** The draft and the history are kept for the tab, under the id. */
export function createEditor(id, name, placeholder) {
  const input = h('textarea', {
    id: `${id}-sql`, 'aria-label': name, placeholder, spellcheck: 'false', autocapitalize: 'off', autocomplete: 'off', autocorrect: 'off', oninput: () => changed(),
  });
  const copy = h('div.editor-copy', { 'aria-hidden': true });
  const past = () => tab.get(`${id}.history`) ?? [];

  function changed(wrongAt = -1) {
    copy.replaceChildren(h('div', linesOf(input.value, wrongAt)));
    input.setAttribute('aria-invalid', wrongAt >= 0);
    tab.set(`${id}.draft`, input.value);
  }

  function insert(text) {
    input.focus();
    // Only execCommand leaves the change for Ctrl-Z to undo.
    if (!document.execCommand('insertText', false, text)) input.setRangeText(text, input.selectionStart, input.selectionEnd, 'end');
    changed();
  }

  function replace(text) {
    input.select();
    insert(text);
  }

  input.value = tab.get(`${id}.draft`) ?? '';
  changed();
  return {
    element: h('div.editor', h('div.editor-sheet', copy, input)),
    history: menu('history', 'History', () => past().map(({ sql, time }) => [[h('code', sql.slice(0, 300)), h('small', clock(time))], () => replace(sql)]), 'What you run in this tab is listed here.'),
    insert,
    replace,

    /** Returns the text to run and notes it in the history, or returns null if there is none. */
    take() {
      const sql = input.value;
      changed();
      if (!sql.trim()) {
        input.focus();
        return null;
      }
      tab.set(`${id}.history`, [{ sql, time: Date.now() }, ...past().filter((entry) => entry.sql !== sql)].slice(0, MAX_HISTORY));
      return sql;
    },

    /** Marks the place that a problem names and puts the caret there, unless the text has changed since. */
    showProblem(problem, sql) {
      const at = input.value === sql ? errorIndex(problem.cause, sql) : -1;
      if (at < 0) return;
      changed(at);
      input.focus({ preventScroll: true });
      input.setSelectionRange(at, at);
      copy.querySelector('.wrong').scrollIntoView({ block: 'nearest' });
    },
  };
}

const apple = /Mac|iPhone|iPad/.test(navigator.userAgent);

export const runKeys = () => h('kbd', { 'aria-hidden': true }, apple ? '⌘ ↵' : 'Ctrl ↵');

/** Returns a handler that calls run(shift) on Ctrl-Enter, and stop on Escape. */
export const shortcuts = (run, stop) => (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    run(event.shiftKey);
  } else if (event.key === 'Escape' && !event.isComposing) {
    stop();
  }
};
