// The live map, and the details of the node that is selected.
import { cluster, follow, isStream, onCluster, shardsAt } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { bytes, count, duration, percent, rate, roughly, visible } from '../lib/format.js';
import { icon } from '../parts/icons.js';
import { createMap } from '../parts/map.js';
import { problemNotice, warningNotice } from '../parts/notices.js';
import { badge, dialog, facts, heading, loading, meter, spoken, status } from '../parts/widgets.js';

// There is a link for each pair, so a large cluster's are fetched less often.
const linksInterval = () => Math.max(5000, 500 * (cluster.peers?.length ?? 0));
// With more nodes than this, only the selected one's links have figures.
const ALL_LABELLED = 5;

const isAlive = (peer) => peer.state === 'alive';
const loadLine = ({ load }) => h('span.node-line', h('span.load-word', 'load'), meter(load, load > 0.75 && 'warn'), percent(load));
const weightOf = (link) => Math.min(4, Math.max(1, Math.log10(link.bytes_per_second) - 3.8));

function nodeOf(peer, link) {
  const shards = shardsAt(peer.name);
  const names = shards.map((shard) => visible(shard.name)).join(', ');
  const state = isAlive(peer) ? loadLine(peer) : h('span.node-line.ruled', 'down');
  return {
    peer,
    self: peer.name === cluster.session.node,
    body: [state, h('span.node-line', icon('table'), h('span.clip', { title: names }, names || 'no tables'))],
    brief: [
      h('span.tile-state', state, h('span.node-line', { title: names || 'no tables' }, icon('table'), shards.length)),
      link && h('span.node-line', h('span.clip', `${duration(link.rtt_ms)} · ${rate(link.bytes_per_second)}`)),
    ],
  };
}

function sceneOf(linkOf, selected, fits) {
  const peers = cluster.peers ?? [];
  const alive = peers.filter(isAlive).map((peer) => peer.name);
  const pairs = fits(peers.length) ? alive.flatMap((a, i) => alive.slice(i + 1).map((b) => [a, b])) : [];
  const edges = pairs.flatMap(([from, to]) => {
    const link = to === selected ? linkOf(to, from) : linkOf(from, to);
    if (!link) return [];
    const near = from === selected || to === selected;
    const label = (near || peers.length <= ALL_LABELLED) && [h('b', duration(link.rtt_ms)), h('span', rate(link.bytes_per_second))];
    return { from, to, kind: ['link', near && 'near', !label && 'faint'], weight: label ? weightOf(link) : 1, label };
  });
  return { nodes: peers.map((peer) => nodeOf(peer, linkOf(selected, peer.name))), edges, selected };
}

function tablesOf(peer) {
  const shards = shardsAt(peer.name);
  if (!shards.length) return h('p.hint', 'It holds no tables or streams.');
  return h('ul.holdings', shards.map((shard) => h('li',
    icon(shard.stream ? 'stream' : 'table'),
    h('span.clip', { title: shard.name }, visible(shard.name), shard.replica && h('span.muted', ` (copy of ${shard.replica})`)),
    shard.state === 'ready' ? h('span.muted', shard.stream ? 'stream' : shard.hidden ? 'hidden' : `≤ ${roughly(shard.rows_approx)} rows`) : status(shard.state),
    badge(shard.label))));
}

function linksOf(peer, linkOf) {
  const links = cluster.peers.filter((other) => isAlive(peer) && isAlive(other)).map((other) => linkOf(peer.name, other.name)).filter(Boolean);
  if (cluster.peers.length === 1) return h('p.hint', 'It is alone so far. To add a node, run ', h('code', 'edged invite --name NAME'), ' here.');
  if (!links.length) return h('p.hint', 'It has no links now.');
  return h('table.list',
    h('thead', h('tr', h('th', 'To'), ['Round trip', 'Out', 'In'].map((title) => h('th.numeric', title)))),
    h('tbody', links.map((link) => h('tr',
      h('th', { scope: 'row' }, link.to),
      [duration(link.rtt_ms), rate(link.bytes_per_second), rate((linkOf(link.to, link.from) ?? link).bytes_per_second)].map((text) => h('td.numeric', text))))));
}

const detailsOf = (peer, linkOf) => h('div.details-body', { tabindex: 0, role: 'group', 'aria-label': 'Details' },
  warningNotice(peer.problem && [peer.problem]),
  facts([
    ['Privacy level', String(peer.level)],
    ['Load', isAlive(peer) && percent(peer.load)],
    ['Cores', peer.cpus && count(peer.cpus)],
    ['Memory limit', peer.memory_limit && bytes(peer.memory_limit)],
    ['SQL engine', isAlive(peer) && (peer.sql ? 'yes' : 'no')],
    ['Tags', peer.tags.join(', ') || 'none'],
    ['Temperature', isAlive(peer) && peer.temperature && `${Math.round(peer.temperature)} °C`],
    ['Reached through', peer.relay],
  ]),
  h('h3', 'Tables and streams'), tablesOf(peer),
  h('h3', 'Links'), linksOf(peer, linkOf));

const key = () => h('ul.key',
  h('li', icon('home'), 'this node'),
  h('li', badge({ level: 1 }), 'privacy level'),
  h('li.on-ring', h('span.stroke'), 'a link’s round trip and rate'),
  h('li.on-tiles', 'Round trips and rates are from the selected node.'));

function census({ peers, tables }) {
  const alive = peers.filter(isAlive).length;
  const streams = tables.filter(isStream).length;
  return facts([
    ['Nodes alive', `${alive} of ${peers.length}`],
    ['Down', alive < peers.length && h('span.bad', count(peers.length - alive))],
    ['Tables', count(tables.length - streams)],
    ['Streams', count(streams)],
  ], 'census');
}

export function clusterView() {
  let links = new Map();
  let chosen = null;
  const linkOf = (from, to) => links.get(`${from} ${to}`);
  const peerOf = (name) => cluster.peers?.find((peer) => peer.name === name);
  const selected = () => (peerOf(chosen) ? chosen : cluster.session.node);
  const totals = h('div', { role: 'status' });
  const notices = h('div.notices');
  const details = h('aside.panel.details', { 'aria-label': 'The selected node' }, loading());
  const map = createMap('The cluster', (fits) => sceneOf(linkOf, selected(), fits), (name, pressed) => {
    chosen = name;
    draw();
    // On a phone, the details are a long way below a large map.
    if (pressed && details.getBoundingClientRect().top > innerHeight) dialog(name, detailsOf(peerOf(name), linkOf));
  });

  function draw() {
    const peer = peerOf(selected());
    if (!peer) return;
    patch(totals, census(cluster));
    patch(details, h('header', h('h2.clip', spoken('Node '), peer.name), status(peer.state)), detailsOf(peer, linkOf));
    map.draw();
  }

  onCluster(draw);
  return {
    element: h('div.view.cluster',
      heading('Cluster', `As ${cluster.session.node} sees it now. Select a node for its details.`, totals),
      notices,
      h('div.cluster-panes', h('section.panel.cluster-map', { 'aria-label': 'Map' }, map.element, key()), details)),
    feed: follow('links', {}, linksInterval, (list, problem) => {
      links = new Map((list ?? []).map((link) => [`${link.from} ${link.to}`, link]));
      patch(notices, problemNotice(problem));
      draw();
    }),
  };
}
