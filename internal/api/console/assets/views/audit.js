// The labelled data that this node sent or refused.
import { cluster, follow } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, labelText, dateTime, visible } from '../lib/format.js';
import { problemNotice } from '../parts/notices.js';
import { pager } from '../parts/pager.js';
import { badge, empty, heading, loading, segments, status } from '../parts/widgets.js';

// The node reads its whole log for each request.
const INTERVAL = 10_000;
const LATEST = 1000;
const PAGE = 50;

const outcomeOf = (entry) => (entry.allowed ? 'sent' : 'refused');
const askerOf = (entry) => (entry.token ? `${entry.requester}, token ${entry.token}` : entry.requester);
const whatOf = (entry) => [entry.what, entry.released && 'released cells'].filter(Boolean).join(', ');

const textOf = (entry) =>
  [dateTime(entry.time), outcomeOf(entry), entry.to, askerOf(entry), ...entry.tables, whatOf(entry), labelText(entry.label), `L${entry.label.level}`, entry.reason, entry.query].join(' ').toLowerCase();

const row = (entry) => h('tr', { 'data-outcome': outcomeOf(entry) },
  h('td.when', { title: `Query ${entry.query}` }, dateTime(entry.time)),
  h('td.outcome', status(outcomeOf(entry))),
  h('td.data', h('b', visible(entry.tables.join(', ')) || whatOf(entry)), entry.tables.length > 0 && whatOf(entry) && h('span.muted', ` · ${whatOf(entry)}`), entry.reason && h('small', entry.reason)),
  h('td.label', badge(entry.label)),
  h('td', { 'data-name': 'To' }, entry.to),
  h('td', { 'data-name': 'Asked by' }, askerOf(entry)),
  h('td.numeric', { 'data-name': 'Rows' }, count(entry.rows)),
  h('td.numeric', { 'data-name': 'Size' }, bytes(entry.bytes)));

export function auditView() {
  let entries = null;
  let outcome = 'all';
  let first = 0;
  const filter = h('input', { type: 'search', placeholder: 'Filter by table, node, token or time', 'aria-label': 'Filter the log', oninput: () => turnTo(0) });
  const outcomes = segments('Outcome', [['all', 'All'], ['sent', 'Sent'], ['refused', 'Refused']], (value) => {
    outcome = value;
    turnTo(0);
  });
  const tally = h('span.muted', { role: 'status' });
  const notices = h('div.notices');
  const list = h('div', loading());

  function turnTo(index) {
    first = index;
    draw();
  }

  function draw() {
    if (!entries) return;
    const words = filter.value.toLowerCase().split(/\s+/);
    const found = entries.filter((entry) => {
      const text = textOf(entry);
      return ['all', outcomeOf(entry)].includes(outcome) && words.every((word) => text.includes(word));
    }).reverse();
    if (first >= found.length) first = 0;
    patch(tally, entries.length > 0 && `${count(found.length)} of ${entries.length === LATEST ? 'the latest ' : ''}${count(entries.length)}`);
    if (!entries.length) return patch(list, empty('audit', 'Nothing to show', 'When this node sends labelled data that this token may know of, or refuses to, it is listed here.'));
    if (!found.length) return patch(list, empty('audit', 'No entry matches', ['Try fewer words. ', h('code', 'edged audit'), ' on the node prints the whole log.']));
    patch(list,
      h('table.list.log', { 'aria-label': 'Audit log' },
        h('thead', h('tr', ['Time', 'Outcome', 'Data', 'Label', 'To', 'Asked by'].map((title) => h('th', title)), h('th.numeric', 'Rows'), h('th.numeric', 'Size'))),
        h('tbody', found.slice(first, first + PAGE).map(row))),
      pager(first, PAGE, found.length, turnTo));
  }

  return {
    element: h('div.view.page',
      heading('Audit log', `The labelled data that ${cluster.session.node} sent or refused, up to this token’s level.`),
      notices,
      h('section.panel.audit', { 'aria-label': 'Entries' }, h('header', filter, outcomes, tally), list)),
    feed: follow('audit', { limit: LATEST }, INTERVAL, (latest, problem) => {
      entries = latest;
      patch(notices, problemNotice(problem));
      draw();
    }),
  };
}
