// The jobs that this node directs, with each node's share.
import { Problem, cancelJob } from '../lib/api.js';
import { cluster, follow } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, duration, dateTime, plural, visible } from '../lib/format.js';
import { problemNotice, warningNotice } from '../parts/notices.js';
import { pager } from '../parts/pager.js';
import { badge, button, dialog, empty, facts, heading, loading, meter, status } from '../parts/widgets.js';

const INTERVAL = 1500;
const PAGE = 20;

const titleOf = (job) => job.stages.join(' → ') || 'job';

function progress({ units, done, failed }) {
  const text = `${count(done)} of ${plural(units, 'unit')} done${failed ? `, ${count(failed)} failed` : ''}`;
  return h('div.job-progress',
    h('div.progress', {
      role: 'progressbar', 'aria-label': 'Progress', 'aria-valuemax': units, 'aria-valuenow': done, 'aria-valuetext': text,
      vars: { share: done / (units || 1), failed: failed / (units || 1) },
    }),
    h('span', text),
    h('b', `${Math.floor((100 * done) / (units || 1))}%`));
}

function shares(nodes) {
  if (!nodes.length) return h('p.hint', 'No node has taken a unit yet.');
  const all = nodes.reduce((sum, node) => sum + node.runs, 0);
  return h('table.list.shares',
    h('thead', h('tr', h('th', 'Node'), h('th', 'Share'), h('th.numeric', 'Runs'), h('th.numeric', 'Failed'), h('th.numeric', 'Busy'), h('th.numeric.wide-only', 'In'), h('th.numeric.wide-only', 'Out'))),
    h('tbody', nodes.map((node) => h('tr',
      h('th', { scope: 'row' }, node.node, node.left && h('small.warn', `left: ${node.left}`)),
      h('td.share', meter(node.runs / all)),
      h('td.numeric', count(node.runs)),
      h('td.numeric', { class: node.failures > 0 && 'bad' }, count(node.failures)),
      h('td.numeric', duration(node.busy_ms)),
      h('td.numeric.wide-only', bytes(node.bytes_in)),
      h('td.numeric.wide-only', bytes(node.bytes_out))))));
}

const failures = (job) => h('details.failures',
  h('summary', `${plural(job.failed, 'unit')} given up`),
  h('ul', job.failures.map(({ unit, node, why, stderr }) => h('li', h('b', visible(unit)), node && ` on ${node}`, `: ${why}`, stderr && h('pre.sql', stderr)))));

function card(job, cancel) {
  const cancellable = ['running', 'interrupted'].includes(job.state) && !cluster.session.token.read_only;
  return h('article.panel.job', { 'data-key': job.id, 'data-state': job.state, tabindex: -1, 'aria-label': `Job ${job.id}` },
    h('header', h('h2.clip', titleOf(job)), badge(job), status(job.state),
      cancellable && button('stop', 'Cancel', { 'aria-label': `Cancel job ${job.id}`, onclick: (event) => cancel(job, event.currentTarget.closest('article')) })),
    h('div.job-body',
      h('div',
        progress(job),
        facts([['ID', h('code', job.id)], ['Started', dateTime(job.started)], ['Elapsed', duration(job.elapsed_ms)]], 'thirds'),
        facts([['Input', job.input && h('code', job.input)], ['Output', h('code', job.output)]], 'paths')),
      shares(job.nodes)),
    h('div.notices', problemNotice(job.problem), warningNotice(job.warnings)),
    job.failures?.length > 0 && failures(job));
}

export function jobsView() {
  let jobs = null;
  let first = 0;
  const notices = h('div.notices');
  const refusal = h('div.notices');
  const list = h('div.job-list', loading());

  async function cancel(job, article) {
    if (!(await dialog(`Cancel ${titleOf(job)}?`, h('p', `Job ${job.id} will end for good, and cannot be resumed.`), 'Cancel the job'))) return;
    article.focus(); // the button is about to go
    patch(refusal);
    try {
      const ended = await cancelJob(job.id);
      jobs = jobs.map((other) => (other.id === ended.id ? ended : other));
      draw();
    } catch (error) {
      patch(refusal, problemNotice(Problem.from(error)));
    }
  }

  function turnTo(index) {
    first = index;
    draw();
  }

  function draw() {
    if (!jobs) return;
    if (first >= jobs.length) first = 0;
    const none = h('div.panel', empty('jobs', 'No jobs to show', 'A job lends this node its neighbours’ processors. Start one on the node:', h('code', 'edged task run --command NAME --input DIR --output DIR')));
    patch(list, jobs.length ? jobs.toReversed().slice(first, first + PAGE).map((job) => card(job, cancel)) : none, pager(first, PAGE, jobs.length, turnTo));
  }

  return {
    element: h('div.view.page', heading('Jobs', `The work that ${cluster.session.node} directs, up to this token’s level. The newest is first.`), notices, refusal, list),
    feed: follow('jobs', {}, INTERVAL, (all, problem) => {
      jobs = all;
      patch(notices, problemNotice(problem));
      draw();
    }),
  };
}
