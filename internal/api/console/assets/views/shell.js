// The frame around the views: the header, the navigation, and the notice of a node that does not answer.
import { cluster, followCluster, onCluster } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { clock, sentence } from '../lib/format.js';
import { brand, themeSwitch } from '../parts/brand.js';
import { icon } from '../parts/icons.js';
import { notice } from '../parts/notices.js';
import { badge, iconButton } from '../parts/widgets.js';
import { auditView } from './audit.js';
import { clusterView } from './cluster.js';
import { jobsView } from './jobs.js';
import { queryView } from './query.js';
import { streamsView } from './streams.js';

// create returns { element, feed }. A view is made at its first visit and then kept; its feed runs only while it is shown.
const VIEWS = [
  { id: 'map', title: 'Map', glyph: 'map', create: clusterView },
  { id: 'query', title: 'Query', glyph: 'query', create: queryView },
  { id: 'streams', title: 'Streams', glyph: 'stream', create: streamsView },
  { id: 'jobs', title: 'Jobs', glyph: 'jobs', create: jobsView },
  { id: 'audit', title: 'Audit', glyph: 'audit', create: auditView },
];

function outageNotice({ problem, session, answeredAt }) {
  if (!problem) return null;
  const what = problem.kind === 'offline' ? `${session.node} is not answering.` : `${sentence(problem.cause)} ${problem.remedy}`;
  return notice('warn', 'warning', h('p', h('strong', what), ` This page shows what it said at ${clock(answeredAt)}, and keeps trying.`));
}

const identity = ({ problem, session: { node, version, token } }) => [
  h('span.identity-node', { title: `Node ${node}, edged ${version}` }, problem ? icon('warning') : h('span.dot'), h('b.clip', node)),
  h('span.identity-token', { title: `Signed in with the token ${token.name}` }, h('span.clip', token.name, token.read_only && ' (read-only)'), badge(token)),
];

export function showShell(session, signOut) {
  const made = new Map();
  const nav = h('nav', { 'aria-label': 'Views' });
  const who = h('div.identity');
  const banner = h('div.banner');
  const main = h('main', { tabindex: -1 });

  function route() {
    const current = VIEWS.find((view) => location.hash === `#/${view.id}`) ?? VIEWS[0];
    if (!made.has(current)) {
      made.set(current, current.create());
      main.append(made.get(current).element);
    }
    for (const [view, { element, feed }] of made) {
      element.hidden = view !== current;
      feed?.[view === current ? 'start' : 'stop']();
    }
    patch(nav, VIEWS.map((view) => h('a', { href: `#/${view.id}`, 'aria-current': view === current ? 'page' : null }, icon(view.glyph), view.title)));
    document.title = `${current.title} · ${session.node} · edged`;
    return made.get(current).element;
  }

  function drawState() {
    patch(who, identity(cluster));
    patch(banner, outageNotice(cluster));
    main.classList.toggle('stale', Boolean(cluster.problem));
  }

  document.body.replaceChildren(
    h('button.button.skip', { type: 'button', onclick: () => main.focus() }, 'Skip to the view'),
    h('header.top', brand(), nav, who, themeSwitch(), iconButton('leave', 'Sign out', { onclick: signOut })),
    banner,
    main);
  followCluster(session);
  onCluster(drawState);
  drawState();
  route();
  addEventListener('hashchange', () => {
    const editor = route().querySelector('textarea');
    scrollTo(0, 0);
    // On a phone, focus in the editor would raise the keyboard.
    ((!matchMedia('(pointer: coarse)').matches && editor) || main).focus({ preventScroll: true });
  });
}
