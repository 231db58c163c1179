// A query's plan, or its refusal, on the map and as a list.
import { onCluster } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { flowsOf, outputOf, readersOf, ruledOutOf } from '../lib/flows.js';
import { bytes, duration, few, labelText, plural, ranges, roughly } from '../lib/format.js';
import { highlighted } from './editor.js';
import { icon } from './icons.js';
import { createMap } from './map.js';
import { dataOf, number, sceneOf, stepsOf } from './scenes.js';
import { badge, meter, spoken } from './widgets.js';

const fragments = (ids) => `fragment${ids.length > 1 ? 's' : ''}\u00a0${ranges(ids.toSorted((a, b) => a - b))}`;
const alike = (list, keyOf) => [...Map.groupBy(list, (item) => JSON.stringify(keyOf(item))).values()];

function fragmentEntry(plan, fragment, chosen) {
  const { rows, bytes: size, ready_ms: ready } = outputOf(fragment);
  const about = fragment.measured ? '' : '~';
  const last = Math.max(...plan.fragments.map((other) => outputOf(other).ready_ms));
  const readers = readersOf(plan, fragment).map((to) => [to, fragment.detours?.find((detour) => detour.to === to)?.via].filter(Boolean).join(' via '));
  const { estimated } = fragment;
  return h('li', { class: chosen.includes(fragment.site) && 'chosen', 'data-key': fragment.id }, h('details',
    h('summary',
      number(fragment.id),
      h('span.step-what', h('b', fragment.site), readers.length > 0 && [icon('arrow'), spoken('sends to'), few(readers)], h('span.muted', stepsOf(fragment))),
      h('span.step-size', about + plural(rows, 'row', roughly), h('span.muted', about + bytes(size))),
      h('span.step-time', about + duration(ready), meter(ready / last)),
      badge(fragment.label)),
    h('p.muted',
      fragment.inputs.length > 0 && `Reads ${fragments(fragment.inputs)}. `,
      `Its output has ${labelText(fragment.label)}. `,
      `The estimate was ${plural(estimated.rows, 'row')} and ${bytes(estimated.bytes)}, ready at ${duration(estimated.ready_ms)}.`),
    fragment.sql && h('pre.sql', highlighted(fragment.sql))));
}

function reason(glyph, sites, chosen, ...content) {
  return h('li', { class: sites.some((site) => chosen.includes(site)) && 'chosen' }, icon(glyph), h('span', content));
}

function planList(plan, chosen) {
  const rulings = alike([...ruledOutOf(plan)], ([, ruling]) => ruling);
  return [
    h('h3', 'Fragments'),
    h('ol.steps', plan.fragments.map((fragment) => fragmentEntry(plan, fragment, chosen))),
    rulings.length > 0 && [
      h('h3', 'Ruled out by privacy'),
      h('ul.rulings', rulings.map((group) => {
        const [sites, { ids, whys }] = [group.map(([site]) => site), group[0][1]];
        return reason('ban', sites, chosen, h('b', sites.join(', ')), ` may not see ${fragments(ids)}`, h('small', `${sites.length > 1 ? 'Each' : 'It'} ${whys.join('; ')}`));
      })),
    ],
    !plan.exact && h('p.hint', 'The search was cut short, so a faster plan may exist.'),
  ];
}

const obstacleList = (obstacles, chosen) => [
  h('h3', 'What stands in the way'),
  h('ul.rulings', alike(obstacles, (obstacle) => [dataOf(obstacle), obstacle.label, obstacle.why]).map((group) => {
    const [sites, [first]] = [group.map(({ node }) => node), group];
    return reason('lock', sites, chosen, h('b', dataOf(first)), ` on ${sites.join(', ')} has ${labelText(first.label)}`, h('small', first.why));
  })),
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
  const map = createMap('The plan', (fits) => ({ ...sceneOf(shown, fits), selected }), (name) => {
    selected = name === selected ? null : name;
    draw();
  });

  function draw() {
    const chosen = selected?.split(' ') ?? [];
    note.textContent = summary(shown);
    if (shown.plan) patch(list, planList(shown.plan, chosen));
    else if (shown.obstacles?.length) patch(list, obstacleList(shown.obstacles, chosen));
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
