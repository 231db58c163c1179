// The editor, its answer and its plan.
import * as api from '../lib/api.js';
import { cluster, isStream, onCluster } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, duration, dateTime, plural, visible } from '../lib/format.js';
import { suggest } from '../lib/series.js';
import { sampleJoin, sampleQuery } from '../lib/sql.js';
import { device } from '../lib/storage.js';
import { createChart } from '../parts/chart.js';
import { createEditor, runKeys, shortcuts } from '../parts/editor.js';
import { createGrid } from '../parts/grid.js';
import { icon } from '../parts/icons.js';
import { notice, problemNotice, warningNotice } from '../parts/notices.js';
import { createPlan } from '../parts/plan.js';
import { createSchema } from '../parts/schema.js';
import { button, checkbox, empty, iconButton, menu } from '../parts/widgets.js';

const SHOWN_ROWS = 1000;
// An answer of up to so many rows leaves room for its chart, which is then shown unasked.
const FEW_ROWS = 8;

const DOWNLOADS = [
  { format: 'csv', extension: 'csv', name: 'CSV', hint: 'Values exactly as they are' },
  { format: 'spreadsheet', extension: 'csv', name: 'CSV for a spreadsheet', hint: 'No cell is taken for a formula' },
  { format: 'json', extension: 'json', name: 'JSON', hint: 'An array of objects' },
  { format: 'parquet', extension: 'parquet', name: 'Parquet', hint: 'Compact, with the types' },
];

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h('a', { href, download: name }).click();
  // The browser gives no word of when it has read the blob.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function welcome(start) {
  const tables = (cluster.tables ?? []).filter((table) => !isStream(table));
  const join = sampleJoin(tables);
  return empty('query', 'Ask the whole cluster', `Write one SELECT, in DuckDB’s SQL, over the tables of any nodes${tables.length ? ', or start from one of these' : ''}.`, [
    tables.slice(0, 3).map((table) => button('table', visible(table.name), { onclick: () => start(sampleQuery(table)) })),
    join && button('join', join.tables.map(({ name }) => visible(name)).join(' with '), { class: 'sample-join', onclick: () => start(join.sql) }),
  ]);
}

const isTruncated = (answer) => answer.rows.length < answer.count;

function suitsChart({ columns, rows }) {
  const { x, y } = suggest(columns, rows);
  return x >= 0 && y >= 0 && rows.length > 1 && rows.length <= FEW_ROWS;
}

export function queryView() {
  // What the last run gave: { statement } with an answer, a plan alone, or a problem.
  let outcome = {};
  // The request in progress, as { controller, verb, began }, and the notice of the last download.
  let task = null;
  let saved = null;
  // Whether the user wants a chart, or null until they say.
  let charted = null;

  const editor = createEditor('query', 'SQL query', 'SELECT …');
  const [grid, chart, plan] = [createGrid('The answer'), createChart(), createPlan()];
  const partial = checkbox('Allow partial', 'Leave out shards that cannot be reached, with a warning for each');
  const go = h('button.button.primary.go', { type: 'button', onclick: () => (task ? cancel() : run(false)) });
  const progress = h('span.muted', { role: 'status' });
  const timer = h('span.muted');
  const notices = h('div.notices');
  const blank = h('div.blank-slate');
  const chartSwitch = button('chart', 'Chart', {
    class: 'chart-switch',
    onclick() {
      charted = chart.element.hidden;
      draw();
    },
  });
  const tools = h('div.tools',
    chartSwitch,
    menu('download', 'Download', () => DOWNLOADS.map((kind) => [[h('b', kind.name), h('small', kind.hint)], () => download(kind)])));
  const planSwitch = iconButton('panel', 'Show the plan', { class: 'plan-switch', onclick: () => showPlan(plan.element.hidden) });

  function showPlan(shown) {
    plan.element.hidden = !shown;
    planSwitch.ariaPressed = shown;
    device.set('plan', shown);
  }

  const cancel = () => task?.controller.abort();

  /** Runs one request at a time. It resolves to what work returns or to { problem }, or to null if another has taken its place. */
  async function perform(verb, work) {
    cancel();
    const own = { controller: new AbortController(), verb, began: performance.now() };
    [task, saved] = [own, null];
    const ticker = setInterval(() => patch(timer, `${Math.round((performance.now() - own.began) / 1000)} s`), 1000);
    draw();
    const result = await work(own.controller.signal).catch((error) => ({ problem: api.Problem.from(error) }));
    clearInterval(ticker);
    if (task !== own) return null;
    task = null;
    return { ...result, took: performance.now() - own.began };
  }

  async function run(onlyPlan) {
    const statement = { sql: editor.take(), partial: partial.input.checked };
    if (!statement.sql) return;
    // The last answer must not pass for that of the new text.
    outcome = {};
    plan.show({});
    const result = await perform(onlyPlan ? 'Planning' : 'Running', async (signal) => {
      if (onlyPlan) return { plan: await api.explain(statement, signal) };
      const answer = await api.query(statement, SHOWN_ROWS, signal);
      return { answer, plan: answer.plan };
    });
    if (!result) return;
    outcome = { ...result, statement };
    if (onlyPlan) showPlan(true);
    if (result.answer) for (const part of [grid, chart]) part.show(result.answer.columns, result.answer.rows);
    draw();
    plan.show({ plan: result.plan, obstacles: result.problem?.obstacles });
    if (result.problem) editor.showProblem(result.problem, statement.sql);
  }

  /** The page has only the first rows, so the query runs again. */
  async function download({ format, extension }) {
    const file = await perform('Downloading', (signal) => api.answerFile(outcome.statement, format, signal));
    if (!file) return;
    const name = `edged-${dateTime(Date.now()).replace(/[-:]/g, '').replace(' ', '-')}.${extension}`;
    if (file.blob) save(file.blob, name);
    saved = { ...file, name };
    draw();
  }

  function start(sql) {
    editor.replace(sql);
    go.focus();
  }

  function retryPartial() {
    partial.input.checked = true;
    go.focus();
    run(false);
  }

  function noticesOf({ answer, plan: planned, problem, statement }) {
    const failure = [problem, saved?.problem].find((each) => each && each.kind !== 'cancelled');
    const retry = problem?.kind === 'unreachable' && !statement.partial && button(null, 'Run on what can be reached', { onclick: retryPartial });
    return [
      problemNotice(failure, retry),
      warningNotice([...new Set([(answer ?? planned)?.warnings ?? [], saved?.warnings ?? []].flat())]),
      answer && isTruncated(answer) && notice('calm', 'info', h('p', `Only the first ${count(answer.rows.length)} of ${count(answer.count)} rows are shown. A download has them all.`)),
      saved?.blob && notice('calm', 'check', h('p', `Saved ${saved.name}, from a new run: ${plural(saved.count, 'row')}, ${bytes(saved.blob.size)}.`)),
    ];
  }

  function blankOf({ answer, plan: planned, problem }) {
    if (answer) return !answer.count && empty('table', 'No rows', 'The query ran, and no row matched.');
    if (task) return empty('busy', `${task.verb}…`, 'Cancel or Escape stops it on every node.');
    if (problem) return problem.kind === 'cancelled' && empty('stop', 'Cancelled');
    return planned ? empty('map', 'Planned, but not run', 'No data has moved, and the plan’s figures are estimates.') : welcome(start);
  }

  function draw() {
    const { answer } = outcome;
    patch(go, task ? [icon('stop'), 'Cancel', h('kbd', { 'aria-hidden': true }, 'Esc')] : [icon('play'), 'Run', runKeys()]);
    patch(progress, task ? `${task.verb}…` : answer && `${plural(answer.count, 'row')} · ${duration(outcome.took)}`);
    patch(timer);
    patch(notices, noticesOf(outcome));
    patch(blank, blankOf(outcome));
    tools.hidden = !answer;
    grid.element.hidden = !answer;
    chart.element.hidden = !answer?.count || !(charted ?? suitsChart(answer));
    chartSwitch.ariaPressed = !chart.element.hidden;
  }

  onCluster(() => patch(blank, blankOf(outcome)));
  showPlan(device.get('plan') ?? true);
  draw();
  return {
    element: h('div.view.query', { onkeydown: shortcuts(run, cancel) },
      h('h1.spoken', 'Query'),
      createSchema(editor),
      h('div.query-main',
        h('section.panel.composer', { 'aria-label': 'Editor' },
          editor.element,
          h('div.toolbar', go, button(null, 'Explain', { title: 'Plan it without running it (Ctrl-Shift-Enter)', onclick: () => run(true) }), partial.element, editor.history, planSwitch)),
        h('section.panel.answer', { 'aria-label': 'Answer' }, h('header', h('h2', 'Answer'), progress, timer, tools), notices, grid.element, chart.element, blank)),
      plan.element),
  };
}
