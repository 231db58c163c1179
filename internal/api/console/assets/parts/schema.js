// The cluster's tables and streams, with their columns and labels.
import { cluster, isStream, onCluster } from '../lib/cluster.js';
import { h, patch } from '../lib/dom.js';
import { strictest } from '../lib/flows.js';
import { labelText, plural, roughly, visible } from '../lib/format.js';
import { quoted, sampleQuery } from '../lib/sql.js';
import { icon } from './icons.js';
import { badge, button, empty, loading, spoken, status } from './widgets.js';

// With more tables than this, each starts folded.
const UNFOLDED = 6;

function column(table, { name, type }, editor) {
  const copies = table.shards.flatMap((shard) => shard.columns.filter((other) => other.name.toLowerCase() === name.toLowerCase()));
  const label = strictest((copies.length ? copies : table.shards).map((copy) => copy.label));
  const { node, token } = cluster.session;
  const barred = label.level > token.level || copies.some((copy) => !copy.readers.includes(node));
  return h('li', h('button.column', { type: 'button', title: `${name}: ${type}, ${labelText(label)}${barred ? '. This token may not read all of it.' : ''}`, onclick: () => editor.insert(quoted(name)) },
    h('span.clip', visible(name)), barred && [icon('ban'), spoken('not for this token')], h('span.type.clip', type.toLowerCase()), badge(label)));
}

/** Says where a table is: its sound shards on one line, and each other with its state. */
function locations({ shards }) {
  const ready = shards.filter(({ state }) => state === 'ready');
  const nodes = ready.map(({ node }) => node);
  // Copies hold the same rows.
  const rows = [...new Map(ready.map((shard) => [shard.replica ? `copy ${shard.replica}` : shard.node, shard.rows_approx])).values()].reduce((a, b) => a + b, 0);
  const rules = shards.flatMap(({ releases = [] }) => releases).map((rule) =>
    `Releases ${rule.aggregates.join(', ')}${rule.by.length ? ` by ${rule.by.join(', ')}` : ''} at ${labelText(rule.label)}`);
  return [
    ready.length > 0 && h('li.shard',
      h('span.clip', { title: nodes.join(', ') }, `on ${nodes.length > 2 ? plural(nodes.length, 'node') : nodes.join(', ')}`),
      !isStream({ shards }) && !ready.some(({ hidden }) => hidden) && h('span', `≤ ${roughly(rows)} rows`)),
    shards.filter((shard) => !ready.includes(shard)).map(({ node, state }) => h('li.shard', h('span.clip', `on ${node}`), status(state))),
    [...new Set(rules)].map((rule) => h('li.release', rule)),
  ];
}

function entry(table, columns, open, editor) {
  const hasProblem = table.warnings?.length > 0 || table.shards.some(({ state }) => state !== 'ready');
  return h('details.table', { open, 'data-key': `${open} ${table.name}` },
    h('summary', { title: table.name },
      icon('right'), icon(isStream(table) ? 'stream' : 'table'), h('b.clip', visible(table.name)), isStream(table) && spoken('stream'),
      hasProblem && [icon('warning'), spoken('has a problem')], badge(strictest(table.shards.map(({ label }) => label)))),
    h('ul',
      columns.map((each) => column(table, each, editor)),
      locations(table),
      table.warnings?.map((warning) => h('li.release.warn', warning)),
      h('li.table-actions',
        button(null, 'Select rows', { class: 'link', onclick: () => editor.replace(sampleQuery(table)) }),
        button(null, 'Insert name', { class: 'link', onclick: () => editor.insert(quoted(table.name)) }))));
}

export function createSchema(editor) {
  const filter = h('input', { type: 'search', placeholder: 'Find a table or column', 'aria-label': 'Find a table or column', oninput: draw });
  const list = h('div.schema-list');

  function draw() {
    if (!cluster.tables) return patch(list, loading());
    if (!cluster.tables.length) return patch(list, empty('table', 'No tables yet', ['Name a file under ', h('code', '[tables.NAME]'), ' in any node’s edged.toml, and reload that node.']));
    const wanted = filter.value.trim().toLowerCase();
    const matches = ({ name }) => name.toLowerCase().includes(wanted);
    const found = cluster.tables.filter((table) => matches(table) || table.columns.some(matches));
    patch(list,
      found.map((table) => entry(table, matches(table) ? table.columns : table.columns.filter(matches), found.length <= UNFOLDED, editor)),
      !found.length && h('p.hint', 'No table or column has that in its name.'));
  }

  let drawn;
  onCluster(() => {
    if (cluster.tables !== drawn) draw();
    drawn = cluster.tables;
  });
  draw();
  // On a narrow screen the list would push the editor out of sight.
  const wide = matchMedia('(min-width: 761px)');
  const element = h('details.panel.schema', { open: wide.matches }, h('summary', h('h2', 'Tables'), icon('right')), h('div.schema-find', filter), list);
  wide.onchange = () => element.toggleAttribute('open', wide.matches);
  return element;
}
