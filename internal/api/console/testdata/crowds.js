// Draws made-up clusters of 1 to 50 nodes on the page's own maps, and lists what is wrong.
(async () => {
  const { cluster } = await import('./console/lib/cluster.js');
  const { sceneOf } = await import('./console/parts/scenes.js');
  const { queryView } = await import('./console/views/query.js');
  const { createPlan } = await import('./console/parts/plan.js');
  const flaws = [];

  function check(what, root) {
    const frame = root.querySelector('.map').getBoundingClientRect();
    const boxes = [...root.querySelectorAll('.node, .edge-label:not(.unplaced)')].map((e) => e.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    if (boxes.some((a, i) => boxes.slice(0, i).some((b) => meet(a, b)))) flaws.push(`${what} has boxes that overlap`);
    if (boxes.some((b) => b.width < 40 || b.left < frame.left || b.right > frame.right || b.top < frame.top || b.bottom > frame.bottom)) flaws.push(`${what} has a box out of sight`);
    if (root.querySelector('.edge-label.flow.unplaced')) flaws.push(`${what} has a flow with no label`);
  }

  const peerOf = (name, level) => ({ name, level, state: 'alive', tags: [], load: 0.5 });
  const output = { rows: 10, bytes: 1000, ready_ms: 5 };
  const fragment = (id, site, steps, inputs) => ({ id, site, steps, inputs, label: { level: 0 }, estimated: output, measured: output });

  /** Every other node scans, and sends to the doctor. */
  function planOf([, ...others]) {
    const scans = others.map(({ name }, i) => fragment(i + 1, name, ['scan readings', 'aggregate'], []));
    const ruled = others.filter(({ level }) => level < 1).map(({ name }) => ({ site: name, why: 'has level 0, below 1' }));
    return { estimated_ms: 5, measured_ms: 5, exact: true, fragments: [...scans, { ...fragment(scans.length + 1, 'doctor', ['union'], scans.map(({ id }) => id)), ruled_out: ruled }] };
  }

  // Nothing below awaits, so the page's own polling cannot come between.
  const [real, main] = [cluster.peers, document.querySelector('main')];
  const shown = [...main.children];
  const [query, plan] = [queryView().element, createPlan()];
  query.querySelector('.plan').replaceWith(plan.element);
  // The counts at which a layout changes.
  for (const count of [1, 2, 3, 4, 5, 6, 7, 9, 10, 12, 13, 50]) {
    cluster.peers = [peerOf('doctor', 2), ...Array.from({ length: count - 1 }, (_, i) => peerOf(`weather-station-${i}`, i % 2))];
    main.replaceChildren(...shown);
    main.querySelector('.node').click(); // which draws the map again
    document.querySelector('dialog')?.remove();
    if (main.querySelectorAll('.node').length !== count) flaws.push(`the map of ${count} lacks a node`);
    check(`the map of ${count}`, main);

    main.replaceChildren(query);
    plan.show({ plan: planOf(cluster.peers) });
    check(`the plan of ${count}`, plan.element);
    const moved = sceneOf({ plan: planOf(cluster.peers) }, (cards) => cards <= 4).edges.reduce((sum, edge) => sum + edge.bytes, 0);
    if (moved !== 1000 * (count - 1)) flaws.push(`the plan of ${count} moves ${moved} bytes`);
  }

  // Keys go out and rows come back, so two links carry a flow each way.
  cluster.peers = ['clinic', 'doctor', 'kiosk', 'lab'].map((name) => peerOf(name, 0));
  const sites = ['doctor', 'clinic', 'lab', 'clinic', 'doctor'];
  plan.show({ plan: { ...planOf([]), fragments: sites.map((site, i) => fragment(i + 1, site, ['scan', 'join'], i ? [i] : [])) } });
  check('a plan with flows both ways', plan.element);

  cluster.peers = real;
  main.replaceChildren(...shown);
  return flaws;
})()
