// A plan or a refusal as a scene of parts/map.js.
import { cluster } from '../lib/cluster.js';
import { h } from '../lib/dom.js';
import { flowsOf, rolesOf, ruledOutOf, strictest } from '../lib/flows.js';
import { bytes, duration, few, plural, ranges, roughly, visible } from '../lib/format.js';
import { icon } from './icons.js';
import { badge, spoken } from './widgets.js';

const LINES_ON_CARD = 3;

export const number = (text) => h('span.number', spoken('fragment '), text);
export const stepsOf = (fragment) => visible(fragment.steps.join(', ')) || 'pass on';
export const dataOf = (obstacle) => visible(obstacle.column ? `${obstacle.table}.${obstacle.column}` : obstacle.table);

const row = (...content) => h('span.node-line', content);
const barred = (glyph, text) => h('span.node-line.ruled', icon(glyph), h('span.clamp', text));
const words = (text) => h('span.clip', text);

// A subject has the role of each node that takes part. Given the card of each node,
// its draw returns the edges, and a function from a card's nodes to its { tone, body, brief }.

function planSubject(plan) {
  const rulings = ruledOutOf(plan);
  const about = plan.measured_ms === undefined ? '~' : '';

  function partOf(sites, sent) {
    // The nodes of one card have the same steps, each under its own number.
    const lines = plan.fragments.filter(({ site }) => site === sites[0]).map((fragment) => [fragment.id, stepsOf(fragment)]);
    const shown = lines.slice(0, lines.length > LINES_ON_CARD ? LINES_ON_CARD - 1 : LINES_ON_CARD);
    const works = lines.length + sent.length > 0;
    const ruling = rulings.has(sites[0]) && barred('ban', works ? `may not see #${ranges(rulings.get(sites[0]).ids)}` : 'ruled out');
    return {
      tone: works ? 'site' : 'ruled-out',
      body: [
        shown.map(([id, steps]) => row(sites.length === 1 && number(id), h('span.clamp', steps))),
        lines.length > shown.length && row(`and ${lines.length - shown.length} more`),
        works && !lines.length && row('relays'),
        ruling,
      ],
      brief: [
        lines.length > 0 && row(words(lines.map(([, steps]) => steps).join(', '))),
        sent.length ? row(icon('arrow'), words(`${about}${bytes(sent.reduce((sum, flow) => sum + flow.bytes, 0))} to ${few(sent.map(({ to }) => to), 2)}`)) : ruling,
      ],
    };
  }

  return {
    roles: rolesOf(plan),
    draw(cardOf) {
      const flows = flowsOf(plan, cardOf);
      const most = Math.max(1, ...flows.map((flow) => flow.bytes));
      return {
        partOf: (sites) => partOf(sites, flows.filter(({ from }) => from === cardOf(sites[0]))),
        edges: flows.map((flow) => ({
          ...flow, kind: 'flow', arrow: true, weight: 1.5 + 2.5 * Math.sqrt(flow.bytes / most),
          label: [h('span', h('b', about + bytes(flow.bytes)), badge(flow.label)), h('span', about + plural(flow.rows, 'row', roughly)), h('span', `at ${about}${duration(flow.ready)}`)],
        })),
      };
    },
  };
}

function refusalSubject(obstacles) {
  const { node: self, token } = cluster.session;
  const held = Map.groupBy(obstacles, ({ node }) => node);
  const dataAt = (site) => [...new Set(held.get(site)?.map(dataOf))];
  const asker = row(words(`asks at level ${token.level}`));
  return {
    roles: new Map([self, ...held.keys()].map((site) => [site, JSON.stringify(dataAt(site))])),
    draw: (cardOf) => ({
      partOf([site]) {
        const lines = [...dataAt(site).slice(0, LINES_ON_CARD).map((data) => barred('lock', data)), site === self && asker];
        return { tone: held.has(site) ? 'refusing' : 'site', body: lines, brief: lines[0] };
      },
      edges: [...Map.groupBy(obstacles, ({ node }) => cardOf(node))].filter(([from]) => from !== self).map(([from, list]) => ({
        from, to: self, kind: 'barred', arrow: true, weight: 2,
        label: [h('span', icon('ban'), h('b', 'refused')), h('span', 'needs', badge(strictest(list.map(({ label }) => label))))],
      })),
    }),
  };
}

const noSubject = { roles: new Map(), draw: () => ({ edges: [] }) };

/** Draws { plan }, { obstacles } or {}. A card's name is those of its nodes, with spaces between. */
export function sceneOf({ plan, obstacles }, fits) {
  const { roles, draw } = plan ? planSubject(plan) : obstacles?.length ? refusalSubject(obstacles) : noSubject;
  const self = cluster.session.node;
  const peers = new Map((cluster.peers ?? []).map((peer) => [peer.name, peer]));
  // A site may have left the cluster since the plan was made.
  const all = [...new Set([...peers.keys(), ...roles.keys()])];
  const roleOf = (site) => (site === self ? 'self' : roles.get(site) ?? 'idle');
  const apart = (sites) => sites.map((site) => [site]);
  const together = (sites) => [...Map.groupBy(sites, roleOf).values()];
  const involved = roles.size ? all.filter((site) => roles.has(site)) : all;
  // Where the flows' labels would find no room, idle nodes go, and then those with one role share a card.
  const cards = [apart(all), apart(involved), together(involved)].find((choice) => fits(choice.length)) ?? apart(involved);

  const keys = new Map(cards.flatMap((sites) => sites.map((site) => [site, sites.join(' ')])));
  const { partOf, edges } = draw((site) => keys.get(site));
  const nodes = cards.map((sites) => {
    const [site] = sites;
    const peer = sites.length > 1 ? { name: keys.get(site), state: 'many' } : peers.get(site) ?? { name: site, state: 'down' };
    const idle = row(peer.state === 'down' ? 'down' : roles.size ? 'takes no part' : sites.length > 1 ? words(few(sites)) : 'ready');
    const part = roles.has(site) ? partOf(sites) : { tone: roles.size > 0 && 'idle', body: idle, brief: idle };
    return { peer, self: site === self, title: sites.length > 1 && plural(sites.length, 'node'), ...part };
  });
  return { nodes, edges };
}
