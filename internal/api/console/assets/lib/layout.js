// Where a map's cards, lines and labels go. A box is { x, y, w, h }, with x and y at its centre.
// A card's place depends only on its rank and the map's size, so nothing moves as loads and delays change.

const MARGIN = 14;
// On a phone, a label must fit between two cards.
const NARROW_MARGIN = 9;
const GAP = 10;
const TILE = { w: 124, h: 68 };

/** Chooses between a ring of cards and, for more than fit one, a grid of tiles. need is the least height. */
export function shapeFor(count, width) {
  const [fit, card] = width < 460 ? [4, 132] : width < 760 ? [6, 152] : [width < 1000 ? 9 : 12, 176];
  if (count <= fit) {
    const need = count < 2 ? 200 : count < 4 ? 380 : count > 6 ? 620 : count > 4 || width < 460 ? 520 : 420;
    return { ring: true, card, need };
  }
  const most = Math.max(2, Math.floor((width - 2 * MARGIN + GAP) / (TILE.w + GAP)));
  const columns = Math.min(most, Math.ceil(Math.sqrt(count)));
  const tile = Math.min(176, Math.floor((width - 2 * MARGIN + GAP) / columns - GAP));
  return { ring: false, card: tile, columns, need: Math.ceil(count / columns) * (TILE.h + GAP) + 2 * MARGIN };
}

function ringSpots(count, narrow) {
  if (count === 2) return narrow ? [[0, 0], [0, 1]] : [[0, 0], [1, 0]];
  // Four make a square, or a diamond where two cards leave no room for a label between them.
  const turn = count === 4 && !narrow ? -0.5 : 0;
  return Array.from({ length: count }, (_, i) => {
    const angle = (2 * Math.PI * (i + turn)) / count;
    return [Math.sin(angle), -Math.cos(angle)];
  });
}

/** Returns a box for each card's { w, h }. */
export function placeCards(sizes, shape, width, height) {
  const spots = shape.ring ? ringSpots(sizes.length, width < 460) : sizes.map((_, i) => [i % shape.columns, Math.floor(i / shape.columns)]);
  const spread = (axis, room, size) => {
    const values = spots.map((spot) => spot[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const margin = shape.ring && width >= 760 ? room * (sizes.length < 7 ? 0.1 : 0.03) : axis === 0 && width < 460 ? NARROW_MARGIN : MARGIN;
    // Tiles keep together, where a ring takes all the room.
    const span = Math.min(room - size - 2 * margin, shape.ring ? Infinity : (high - low) * (size + 2 * GAP));
    return values.map((value) => room / 2 + (high - low < 1e-6 ? 0 : ((value - low) / (high - low) - 0.5) * span));
  };
  const xs = spread(0, width, shape.card);
  const ys = spread(1, height, Math.max(...sizes.map((size) => size.h)));
  return sizes.map((size, i) => ({ ...size, x: Math.round(xs[i]), y: Math.round(ys[i]) }));
}

function overlap(a, b, gap) {
  const along = (at, size) => Math.max(0, (a[size] + b[size]) / 2 + gap - Math.abs(a[at] - b[at]));
  return along('x', 'w') * along('y', 'h');
}

const within = (point, box, gap) => overlap({ ...point, w: 0, h: 0 }, box, gap) > 0;

/** Returns a quadratic curve's blossom: f(t, t) is a point on it, and f(t, u) the control point of the stretch between. */
function curve(a, b, bend) {
  const length = Math.hypot(b.x - a.x, b.y - a.y);
  const c = { x: (a.x + b.x) / 2 + (2 * bend * (b.y - a.y)) / length, y: (a.y + b.y) / 2 - (2 * bend * (b.x - a.x)) / length };
  return (t, u = t) => {
    const mix = (k) => (1 - t) * (1 - u) * a[k] + (t + u - 2 * t * u) * c[k] + t * u * b[k];
    return { x: mix('x'), y: mix('y') };
  };
}

/** Returns the stretch of a curve that is outside both its cards, as a range of t. */
function between(at, from, to, gap) {
  let [start, end] = [0, 1];
  while (start < 0.5 && within(at(start), from, gap)) start += 0.002;
  while (end > 0.5 && within(at(end), to, gap)) end -= 0.002;
  return [start, end];
}

const BENDS = [0, 24, -24, 48, -48, 80, -80, 116, -116];
const STOPS = [0.5, 0.42, 0.58, 0.33, 0.67, 0.25, 0.75, 0.17, 0.83];

/** Lists the ways to draw an edge, each with a cost for what it bends, crosses and covers. */
function* waysFor(edge, cards, taken, area) {
  const others = cards.filter((card) => card !== edge.from && card !== edge.to);
  // Two edges that run opposite ways each keep to their own side, far enough for their labels.
  for (const bend of edge.plain ? [0] : BENDS.filter((b) => !edge.paired || b > 24)) {
    const at = curve(edge.from, edge.to, bend);
    const [start, end] = between(at, edge.from, edge.to, edge.arrow ? 5 : 0);
    const along = (share) => at(start + share * (end - start));
    const points = Array.from({ length: 25 }, (_, i) => along(i / 24));
    const way = { points, line: [at(start), at(start, end), at(end)] };
    const hits = (boxes) => points.filter((point) => boxes.some((box) => within(point, box, 4))).length;
    const cost = Math.abs(bend) + 60 * hits(others) + 12 * hits(taken.labels) + 200 * (points.length - hits([area]));
    // The list beside the map has what a label that fits nowhere would say.
    yield { ...way, cost: cost + 5000 };
    for (const stop of edge.label ? STOPS : []) {
      // At the map's rim a label slides inward, as far as it can and still sit on its line.
      const spot = along(stop);
      const inside = (axis, size) => Math.max(area[axis] - (area[size] - edge.label[size]) / 2, Math.min(area[axis] + (area[size] - edge.label[size]) / 2, spot[axis]));
      const box = { ...edge.label, x: inside('x', 'w'), y: inside('y', 'h') };
      if (!within(spot, box, -8) || [...cards, ...taken.labels].some((other) => overlap(box, other, 3)) || (edge.arrow && within(at(end), box, 10))) continue;
      const covered = taken.points.filter((point) => within(point, box, 2)).length;
      // Where straight lines cross, it is at their middles.
      const crossing = taken.middles.some((middle) => middle.edge !== edge && within(middle, box, 6));
      yield { ...way, box, cost: cost + 60 * Math.abs(stop - 0.5) + 10 * covered + (crossing ? 40 : 0) };
    }
  }
}

/** Routes edges { from, to, label, arrow, paired, plain } among cards. Each gets a curve's three points, and a box if its label fits. */
export function routeEdges(edges, cards, width, height) {
  const area = { x: width / 2, y: height / 2, w: width - 8, h: height - 8 };
  const middles = edges.filter((edge) => edge.label && !edge.paired).map((edge) => ({ edge, ...curve(edge.from, edge.to, 0)(0.5) }));
  const taken = { labels: [], points: [], middles };
  return edges.map((edge) => {
    const { line, box, points } = [...waysFor(edge, cards, taken, area)].reduce((best, way) => (way.cost < best.cost ? way : best));
    if (box) taken.labels.push(box);
    if (!edge.plain) taken.points.push(...points);
    return { line, box };
  });
}
