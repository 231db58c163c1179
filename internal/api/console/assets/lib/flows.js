// A plan's fragments, regrouped by link and by node.

export const outputOf = (fragment) => fragment.measured ?? fragment.estimated;

/** Lists the other sites that read a fragment's output. */
export const readersOf = (plan, fragment) => [
  ...new Set(plan.fragments.filter((other) => other.inputs.includes(fragment.id) && other.site !== fragment.site).map((other) => other.site)),
];

/** Returns the label of data that holds some of each. */
export function strictest(labels) {
  const lists = new Map(labels.flatMap((label) => label.allow ?? []).map((terms) => [terms.join(), terms]));
  return { level: Math.max(...labels.map((label) => label.level)), allow: [...lists.values()] };
}

/** Sums what crosses each link, each way. A detour crosses two. cardOf names the card that stands for a site. */
export function flowsOf(plan, cardOf = (site) => site) {
  const hops = plan.fragments.flatMap((fragment) =>
    readersOf(plan, fragment).flatMap((to) => {
      const via = fragment.detours?.find((detour) => detour.to === to)?.via;
      return (via ? [[fragment.site, via], [via, to]] : [[fragment.site, to]]).map((ends) => ({ ends: ends.map(cardOf), fragment }));
    }));
  return [...Map.groupBy(hops.filter(({ ends }) => ends[0] !== ends[1]), (hop) => hop.ends.join('>')).values()].map((group) => {
    const fragments = group.map((hop) => hop.fragment);
    const all = (key) => fragments.map((fragment) => outputOf(fragment)[key]);
    const sum = (key) => all(key).reduce((a, b) => a + b);
    const [from, to] = group[0].ends;
    return { from, to, rows: sum('rows'), bytes: sum('bytes'), ready: Math.max(...all('ready_ms')), label: strictest(fragments.map((f) => f.label)) };
  });
}

/** Maps each node that privacy ruled out to the fragments that it may not see, and the reasons. */
export function ruledOutOf(plan) {
  const all = plan.fragments.flatMap((fragment) => (fragment.ruled_out ?? []).map((ruling) => ({ ...ruling, id: fragment.id })));
  return new Map([...Map.groupBy(all, (ruling) => ruling.site)].map(([site, rulings]) => [
    site, { ids: rulings.map((ruling) => ruling.id), whys: [...new Set(rulings.map((ruling) => ruling.why))] },
  ]));
}

/** Maps each node that a plan names to its role, which is the same for nodes that do the same work for the same readers. */
export function rolesOf(plan) {
  const [flows, rulings] = [flowsOf(plan), ruledOutOf(plan)];
  const sites = new Set([...plan.fragments.map(({ site }) => site), ...flows.map(({ from }) => from), ...rulings.keys()]);
  return new Map([...sites].map((site) => [site, JSON.stringify([
    plan.fragments.filter((fragment) => fragment.site === site).map(({ steps }) => steps),
    flows.filter(({ from }) => from === site).map(({ to }) => to).sort(),
    rulings.get(site)?.ids,
  ])]));
}
