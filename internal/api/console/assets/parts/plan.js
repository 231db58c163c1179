// A query's plan, or its refusal, on the map and as a list.
import { cluster, onCluster } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { flowsOf, outputOf, readersOf, ruledOutOf, strictest } from '../lib/flows.js';
import { bytes, duration, labelText, plural, roughly, sentence } from '../lib/format.js';
import { highlighted } from './editor.js';
import { icon } from './icons.js';
import { createMap } from './map.js';
import { badge, meter, spoken } from './widgets.js';

const STEPS_ON_CARD = 3;

const number = (id) => h('span.number', spoken('step '), id);
const row = (...content) => h('span.node-line', content);
const words = (text) => h('span.clip', text);
const stepsOf = (fragment) => fragment.steps.join(', ') || 'pass on';
const dataOf = (obstacle) => (obstacle.column ? `${obstacle.table}.${obstacle.column}` : obstacle.table);

// A scene's parts map the name of each node that has one to { tone, body, brief }.

function planScene(plan) {
  const flows = flowsOf(plan);
  const rulings = ruledOutOf(plan);
  const about = plan.measured_ms === undefined ? '~' : '';
  const most = Math.max(1, ...flows.map((flow) => flow.bytes));
  const parts = new Map();
  for (const name of new Set([...plan.fragments.map((f) => f.site), ...flows.map((flow) => flow.from), ...rulings.keys()])) {
    const own = plan.fragments.filter((fragment) => fragment.site === name);
    const sent = flows.filter((flow) => flow.from === name);
    const works = own.length + sent.length > 0;
    const shown = own.slice(0, own.length > STEPS_ON_CARD ? STEPS_ON_CARD - 1 : STEPS_ON_CARD);
    const ruling = rulings.has(name) && h('span.node-line.ruled', icon('ban'), words(works ? `may not see ${rulings.get(name).ids.join(', ')}` : 'ruled out'));
    const total = sent.reduce((sum, flow) => sum + flow.bytes, 0);
    parts.set(name, {
      tone: works ? 'site' : 'ruled-out',
      body: [
        shown.map((fragment) => row(number(fragment.id), h('span.clamp', stepsOf(fragment)))),
        own.length > shown.length && row(`and ${own.length - shown.length} more`),
        works && !own.length && row('relays'),
        ruling,
      ],
      brief: [own.length > 0 && row(words(plural(own.length, 'step'))), sent.length ? row(icon('arrow'), words(about + bytes(total))) : ruling],
    });
  }
  const edges = flows.map((flow) => ({
    ...flow, kind: 'flow', arrow: true, weight: 1.5 + 2.5 * Math.sqrt(flow.bytes / most),
    label: [h('span', h('b', about + bytes(flow.bytes)), badge(flow.label)), h('span', about + plural(flow.rows, 'row', roughly)), h('span', `at ${about}${duration(flow.ready)}`)],
  }));
  return { parts, edges };
}

function refusalScene(obstacles) {
  const { node: self, token } = cluster.session;
  const asker = row(words(`asks at level ${token.level}`));
  const parts = new Map([[self, { tone: 'site', body: asker, brief: asker }]]);
  const edges = [];
  for (const [name, held] of Map.groupBy(obstacles, (obstacle) => obstacle.node)) {
    const lines = [...new Set(held.map(dataOf))].map((data) => h('span.node-line.ruled', icon('lock'), words(data)));
    parts.set(name, { tone: 'refusing', body: [lines.slice(0, STEPS_ON_CARD), name === self && asker], brief: lines[0] });
    const label = [h('span', icon('ban'), h('b', 'refused')), h('span', 'needs', badge(strictest(held.map((obstacle) => obstacle.label))))];
    if (name !== self) edges.push({ from: name, to: self, kind: 'barred', arrow: true, weight: 2, label });
  }
  return { parts, edges };
}

function step(plan, fragment, selected) {
  const { rows, bytes: size, ready_ms: ready } = outputOf(fragment);
  const about = fragment.measured ? '' : '~';
  const last = Math.max(...plan.fragments.map((other) => outputOf(other).ready_ms));
  const readers = readersOf(plan, fragment).map((to) => [to, fragment.detours?.find((detour) => detour.to === to)?.via].filter(Boolean).join(' via '));
  const { estimated } = fragment;
  return h('li', { class: fragment.site === selected && 'chosen', 'data-key': fragment.id }, h('details',
    h('summary',
      number(fragment.id),
      h('span.step-what', h('b', fragment.site), readers.length > 0 && [icon('arrow'), spoken('sends to'), readers.join(', ')], h('span.muted', stepsOf(fragment))),
      h('span.step-size', about + plural(rows, 'row', roughly), h('span.muted', about + bytes(size))),
      h('span.step-time', about + duration(ready), meter(ready / last)),
      badge(fragment.label)),
    h('p.muted',
      fragment.inputs.length > 0 && `Reads step ${fragment.inputs.join(', ')}. `,
      `Its output has ${labelText(fragment.label)}. `,
      `The estimate was ${plural(estimated.rows, 'row')} and ${bytes(estimated.bytes)}, ready at ${duration(estimated.ready_ms)}.`),
    fragment.sql && h('pre.sql', highlighted(fragment.sql))));
}

function planList(plan, selected) {
  const rulings = [...ruledOutOf(plan)];
  return [
    h('h3', 'Steps'),
    h('ol.steps', plan.fragments.map((fragment) => step(plan, fragment, selected))),
    rulings.length > 0 && [
      h('h3', 'Ruled out by privacy'),
      h('ul.rulings', rulings.map(([site, { ids, whys }]) =>
        h('li', { class: site === selected && 'chosen' }, icon('ban'), h('span', h('b', site), ` may not see step ${ids.join(', ')}: `, h('span.muted', whys.join('; ')))))),
    ],
    !plan.exact && h('p.hint', 'The search was cut short, so a faster plan may exist.'),
  ];
}

const obstacleList = (obstacles, selected) => [
  h('h3', 'What stands in the way'),
  h('ul.rulings', obstacles.map((obstacle) =>
    h('li', { class: obstacle.node === selected && 'chosen' }, icon('lock'),
      h('span', h('b', dataOf(obstacle)), ` on ${obstacle.node} has ${labelText(obstacle.label)}. `, h('span.muted', sentence(`the reason: ${obstacle.why}`)))))),
];

function summary({ plan, obstacles }) {
  if (obstacles?.length) return 'Refused, so no data moved';
  if (!plan) return '';
  const moved = bytes(flowsOf(plan).reduce((sum, flow) => sum + flow.bytes, 0));
  if (plan.measured_ms === undefined) return `Not run · about ${duration(plan.estimated_ms)} and ${moved}`;
  return `${duration(plan.measured_ms)} (estimated ${duration(plan.estimated_ms)}) · ${moved} moved`;
}

/** show takes { plan }, { obstacles } or {}. */
export function createPlan() {
  let shown = {};
  let selected = null;
  const note = h('span.muted');
  const list = h('div.plan-list');
  const map = createMap('The plan', scene, (name) => {
    selected = name === selected ? null : name;
    draw();
  });

  function scene(fits) {
    const { parts, edges } = shown.plan ? planScene(shown.plan) : shown.obstacles?.length ? refusalScene(shown.obstacles) : { parts: new Map(), edges: [] };
    // A site may have left the cluster since the plan was made.
    const known = new Map((cluster.peers ?? []).map((peer) => [peer.name, peer]));
    const gone = [...parts.keys()].filter((name) => !known.has(name)).map((name) => ({ name, state: 'down', level: '?' }));
    const all = [...known.values(), ...gone].map((peer) => {
      const idle = row(peer.state === 'down' ? 'down' : parts.size ? 'takes no part' : 'ready');
      return { peer, self: peer.name === cluster.session.node, ...(parts.get(peer.name) ?? { tone: parts.size > 0 && 'idle', body: idle, brief: idle }) };
    });
    // In a large cluster, those that matter least make room for the flows' labels.
    const choices = [all, all.filter((node) => node.tone !== 'idle'), all.filter((node) => node.tone !== 'idle' && node.tone !== 'ruled-out')];
    return { nodes: choices.find((nodes) => fits(nodes.length)) ?? choices[1], edges, selected };
  }

  function draw() {
    note.textContent = summary(shown);
    if (shown.plan) patch(list, planList(shown.plan, selected));
    else if (shown.obstacles?.length) patch(list, obstacleList(shown.obstacles, selected));
    else patch(list, h('p.hint', 'Run or explain a query to see which data goes where, and which nodes privacy rules out.'));
    map.draw();
  }

  onCluster(map.draw);
  draw();
  return {
    element: h('section.panel.plan', { 'aria-label': 'Plan' }, h('header', h('h2', 'Plan'), note), h('div.plan-body', map.element, list)),
    show(next) {
      [shown, selected] = [next, null];
      draw();
    },
  };
}
