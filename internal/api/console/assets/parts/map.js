// Draws nodes as cards, and edges between them. The cluster and a plan are two scenes on it.
import { h, onResize, patch, s } from '../lib/dom.js';
import { placeCards, routeEdges, shapeFor } from '../lib/layout.js';
import { icon } from './icons.js';
import { badge, spoken } from './widgets.js';

// Flows that run both ways need this much more height for their labels.
const PAIR_ROOM = 140;

const sizeOf = (element) => ({ w: element.offsetWidth, h: element.offsetHeight });

function moveTo(element, box) {
  element.style.left = `${Math.round(box.x - box.w / 2)}px`;
  element.style.top = `${Math.round(box.y - box.h / 2)}px`;
}

/** Names in a fleet often differ only at the end, so a long one loses its middle. */
const nameOf = (name) => h('span.node-name', name.length > 8 ? [h('span.clip', name.slice(0, -3)), name.slice(-3)] : name);

function stateIcon({ state, problem }, self) {
  if (state === 'down') return icon('error');
  if (state === 'many') return icon('jobs');
  return problem ? icon('warning') : self ? icon('home') : h('span.dot');
}

function line(edge, [from, control, to]) {
  const angle = (Math.atan2(to.y - control.y, to.x - control.x) * 180) / Math.PI;
  return s('g.edge', { class: edge.kind, 'data-key': `${edge.from} ${edge.to}`, vars: { weight: edge.weight ?? 1.5 } },
    s('path.wire', { d: `M${from.x} ${from.y}Q${control.x} ${control.y} ${to.x} ${to.y}` }),
    edge.arrow && s('path.tip', { d: 'M3 0-9-6v12z', transform: `translate(${to.x} ${to.y}) rotate(${angle})` }));
}

/**
 * sceneOf(fits) returns { nodes, edges, selected }; fits(n) says whether n nodes would make a ring.
 * A node is { peer, self, title, tone, body, brief }, where brief is for a tile of the grid.
 * An edge is { from, to, kind, weight, arrow, label }. The grid has no room for edges, so brief tells of them.
 * select(name, pressed) hears of a node that was pressed, or reached by an arrow key.
 */
export function createMap(name, sceneOf, select) {
  const lines = s('svg.lines', { 'aria-hidden': true });
  const labels = h('div', { 'aria-hidden': true });
  const cards = h('div', { onkeydown: moveSelection });
  const element = h('div.map', { role: 'group', 'aria-label': `${name}. The arrow keys move between nodes.` }, lines, labels, cards);

  /** Selects the nearest card in an arrow key's direction. */
  function moveSelection(event) {
    const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    if (dx === undefined) return;
    event.preventDefault();
    const middle = (card) => [card.offsetLeft + card.offsetWidth / 2, card.offsetTop + card.offsetHeight / 2];
    const [x0, y0] = middle(event.target);
    const ahead = [...cards.children].map((card) => {
      const [x, y] = middle(card);
      return { card, forward: (x - x0) * dx + (y - y0) * dy, aside: Math.abs((x - x0) * dy + (y - y0) * dx) };
    }).filter(({ forward }) => forward > 2);
    const next = ahead.sort((a, b) => a.forward + 2 * a.aside - b.forward - 2 * b.aside)[0]?.card;
    if (!next) return;
    next.focus();
    select(next.dataset.key, false);
  }

  function card({ peer, self, title, tone, body, brief }, shape, selected, tabStop) {
    return h('button.node', {
      type: 'button', class: [peer.state, tone].flat(), title: self ? `${peer.name}, this node` : peer.name, 'data-key': peer.name, 'data-state': peer.state,
      'aria-pressed': peer.name === selected, tabindex: peer.name === tabStop ? 0 : -1, onclick: () => select(peer.name, true),
    },
    h('span.node-head',
      stateIcon(peer, self), nameOf(title || peer.name), self && spoken('this node'), !title && spoken(peer.problem ? `${peer.state}, with a problem` : peer.state),
      'level' in peer && badge(peer)),
    shape.ring ? body : brief);
  }

  function draw() {
    const width = element.clientWidth;
    if (!width) return;
    const { nodes, selected, ...scene } = sceneOf((count) => shapeFor(count, width).ring);
    const shape = shapeFor(nodes.length, width);
    const edges = shape.ring ? scene.edges : [];
    const paired = edges.map((edge) => edges.some((other) => other.from === edge.to && other.to === edge.from));
    const tabStop = (nodes.find((node) => node.peer.name === selected) ?? nodes[0])?.peer.name;
    element.classList.toggle('tiles', !shape.ring);
    element.style.setProperty('--card', `${shape.card}px`);
    element.style.setProperty('--need', `${shape.need + (paired.includes(true) ? PAIR_ROOM : 0)}px`);
    patch(cards, nodes.map((node) => card(node, shape, selected, tabStop)));
    patch(labels, edges.map((edge) => h('div.edge-label', { class: edge.kind, 'data-key': `${edge.from} ${edge.to}` }, edge.label)));

    const height = element.clientHeight;
    const boxes = placeCards([...cards.children].map(sizeOf), shape, width, height);
    const boxOf = new Map(nodes.map((node, i) => [node.peer.name, boxes[i]]));
    const routes = routeEdges(edges.map((edge, i) => ({
      from: boxOf.get(edge.from), to: boxOf.get(edge.to), arrow: edge.arrow,
      label: edge.label ? sizeOf(labels.children[i]) : null,
      plain: !edge.label,
      paired: paired[i],
    })), boxes, width, height);

    boxes.forEach((box, i) => moveTo(cards.children[i], box));
    routes.forEach(({ box }, i) => (box ? moveTo(labels.children[i], box) : labels.children[i].classList.add('unplaced')));
    patch(lines, edges.map((edge, i) => line(edge, routes[i].line)));
  }

  onResize(element, draw);
  return { element, draw };
}
