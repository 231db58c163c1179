// A continuous query with its live chart, and the node's standing queries.
import * as api from '../lib/api.js';
import { cluster, follow, isStream, onCluster } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { count, duration, dateTime, plural, visible } from '../lib/format.js';
import { isTemporal, sampleWatch } from '../lib/sql.js';
import { createChart } from '../parts/chart.js';
import { createEditor, highlighted, runKeys, shortcuts } from '../parts/editor.js';
import { createGrid } from '../parts/grid.js';
import { icon } from '../parts/icons.js';
import { problemNotice, warningNotice } from '../parts/notices.js';
import { button, checkbox, empty, facts, loading, status } from '../parts/widgets.js';

const KEPT_ROWS = 1000;
const KEPT_WARNINGS = 10;
const REDRAW_INTERVAL = 250;
const STANDING_INTERVAL = 2000;
const SHOWN_QUERIES = 100;

function standingEntry(query, watch) {
  return h('li', { 'data-key': query.name },
    h('div.standing-head', h('h3.clip', query.name), status(query.state)),
    h('pre.sql', highlighted(query.sql)),
    warningNotice([query.problem, query.failure && `The latest row that failed: ${query.failure}`].filter(Boolean)),
    facts([
      ['Events a second', count(query.events_per_second)], ['Lag', duration(query.lag_ms)], ['Events', count(query.events)],
      ['Results', count(query.results)], ['Late', count(query.late)], ['Lost', count(query.lost)],
      ['Revisions', count(query.revisions)], ['Failed rows', count(query.failed)],
    ], 'thirds'),
    h('div.standing-head', h('span.muted.clip', { title: query.into }, `Writes to ${query.into}`), button('play', 'Watch', { 'aria-label': `Watch ${query.name}`, onclick: () => watch(query.sql) })));
}

function standingList(queries, watch) {
  if (!queries) return loading();
  if (queries.length) {
    return h('ul', queries.slice(0, SHOWN_QUERIES).map((query) => standingEntry(query, watch)),
      queries.length > SHOWN_QUERIES && h('li.muted', h('p', `These are the first ${SHOWN_QUERIES}, with those in trouble first. `, h('code', 'edged watch list'), ' has them all.')));
  }
  const { node, token } = cluster.session;
  const level = cluster.peers?.find((peer) => peer.name === node)?.level;
  if (token.level < level) return empty('lock', 'Not for this token', `Standing queries run at the node’s level, ${level}, and this token has level ${token.level}.`);
  return empty('stream', 'None on this node', ['A standing query outlives this page. Make one with ', h('code', 'edged watch create'), '.']);
}

function partialWarnings(rows) {
  const partial = rows.filter((row) => row.group?.partial.length);
  const missing = [...new Set(partial.flatMap((row) => row.group.partial))].sort();
  return partial.length ? [`Events of ${missing.join(', ')} are missing from ${plural(partial.length, 'result')}.`] : [];
}

function welcome(watch) {
  const streams = (cluster.tables ?? []).filter(isStream).slice(0, 4);
  if (!streams.length) return empty('stream', 'No streams yet', ['Declare one under ', h('code', '[streams.NAME]'), ' in a node’s edged.toml, and feed it by MQTT, HTTP or ', h('code', 'edged publish'), '.']);
  return empty('stream', 'Watch events as they come', 'Give a stream a window in brackets, or start from one of these.',
    streams.map((stream) => button('play', visible(stream.name), { onclick: () => watch(sampleWatch(stream)) })));
}

export function streamsView() {
  // The latest query: { controller, columns, rows, total, revisions, warnings, problem }. It runs until it has a problem.
  // Each of its rows is { values, group }.
  let live = null;
  let due = false;
  const running = () => live && !live.problem;

  const editor = createEditor('streams', 'Continuous query', 'SELECT … FROM stream [RANGE 10 SECONDS SLIDE 1 SECOND]');
  const [grid, chart] = [createGrid('The latest results'), createChart()];
  const fromStart = checkbox('From start', 'Read the retained events first');
  const final = checkbox('Final', 'Wait for every source, leave late events out, and never revise a result');
  const partial = checkbox('Allow partial', 'Go on without shards of a joined table that cannot be reached, and with Final without sources');
  const go = h('button.button.primary.go', { type: 'button', onclick: () => (running() ? stop() : start()) });
  const state = h('span', { role: 'status' });
  const tally = h('span.muted');
  const notices = h('div.notices');
  const blank = h('div.blank-slate');
  const standing = h('div.standing-list', loading());

  const stop = () => live?.controller.abort();

  function watch(sql) {
    editor.replace(sql);
    go.focus();
    start();
  }

  async function start() {
    const statement = { sql: editor.take(), partial: partial.input.checked, final: final.input.checked };
    if (!statement.sql) return;
    stop();
    const own = { controller: new AbortController(), columns: null, rows: [], total: 0, revisions: 0, warnings: [] };
    live = own;
    draw();
    let stamped = false;
    let group = null;
    const on = {
      columns(columns) {
        // Results with no time of their own are charted by when they came.
        stamped = !columns.some((column) => isTemporal(column.type));
        own.columns = stamped ? [...columns, { name: '(received)', type: 'TIMESTAMP' }] : columns;
        drawSoon();
      },
      group(next) {
        // A window's rows may come in several runs, but those of a revision replace all of the earlier ones.
        if (next?.revision && (next.id !== group?.id || next.revision !== group.revision)) {
          own.rows = own.rows.filter((row) => row.group?.id !== next.id);
          own.revisions++;
        }
        group = next;
        drawSoon();
      },
      row(row) {
        const now = Date.now();
        own.rows.push({ group, values: stamped ? [...row, `${dateTime(now)}.${String(now % 1000).padStart(3, '0')}`] : row });
        if (own.rows.length > KEPT_ROWS) own.rows.shift();
        own.total++;
        drawSoon();
      },
      warning(text) {
        own.warnings = [...new Set([...own.warnings, text])].slice(-KEPT_WARNINGS);
        drawSoon();
      },
    };
    own.problem = await api.watch(statement, fromStart.input.checked, on, own.controller.signal).catch(api.Problem.from);
    if (live !== own) return;
    draw();
    editor.showProblem(own.problem, statement.sql);
  }

  /** A hidden tab gets no frames, so it draws nothing. */
  function drawSoon() {
    if (due) return;
    due = true;
    setTimeout(() => requestAnimationFrame(() => {
      due = false;
      draw();
    }), REDRAW_INTERVAL);
  }

  function blankOf() {
    if (!live) return welcome(watch);
    if (live.total) return null;
    if (running()) return empty('busy', 'Waiting for the first result', 'A window with a slide gives its rows when it closes.');
    return live.problem.kind === 'cancelled' && empty('stop', 'Stopped before any result');
  }

  function draw() {
    const failure = live?.problem?.kind !== 'cancelled' && live?.problem;
    patch(go, running() ? [icon('stop'), 'Stop', h('kbd', { 'aria-hidden': true }, 'Esc')] : [icon('play'), 'Watch', runKeys()]);
    patch(state, live && status(running() ? (live.columns ? 'running' : 'starting') : failure ? 'failed' : 'stopped'));
    patch(tally, live?.total > 0 && `${plural(live.total, 'result')}${live.total > KEPT_ROWS ? `, the last ${count(KEPT_ROWS)} shown` : ''}, newest first${live.revisions ? `, after ${plural(live.revisions, 'revision')}` : ''}`);
    patch(notices, problemNotice(failure), warningNotice(live && [...live.warnings, ...partialWarnings(live.rows)]));
    patch(blank, blankOf());
    grid.element.hidden = chart.element.hidden = !live?.total;
    if (!live?.total) return;
    const rows = live.rows.map((row) => row.values);
    grid.show(live.columns, rows.toReversed());
    chart.show(live.columns, rows);
  }

  onCluster(() => patch(blank, blankOf()));
  draw();
  return {
    element: h('div.view.streams', { onkeydown: shortcuts(start, stop) },
      h('h1.spoken', 'Streams'),
      h('div.query-main',
        h('section.panel.composer', { 'aria-label': 'Editor' }, editor.element, h('div.toolbar', go, fromStart.element, final.element, partial.element, editor.history)),
        h('section.panel.answer.live', { 'aria-label': 'Live results' }, h('header', h('h2', 'Live results'), state, tally), notices, h('div.live-panes', chart.element, grid.element), blank)),
      h('section.panel.standing', { 'aria-label': 'Standing queries' }, h('header', h('h2', 'Standing queries')), standing)),
    feed: follow('watches', { limit: SHOWN_QUERIES + 1 }, STANDING_INTERVAL, (queries, problem) => patch(standing, problemNotice(problem), standingList(queries, watch))),
  };
}
