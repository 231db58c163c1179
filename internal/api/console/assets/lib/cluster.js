// What every view knows of the cluster, kept fresh.
import { Problem, get } from './api.js';
import { poll } from './poll.js';

const INTERVAL = 2000;
// The list of nodes is small and is made at once, so its delay tells whether the node answers.
const PEERS_TIMEOUT = 6000;
// The list of tables grows with the cluster, and the link may be slow.
const tablesInterval = (nodes) => 1000 * Math.max(10, nodes);

/** peers and tables are null until they have come. problem is why the node does not answer, and answeredAt when it last did. */
export const cluster = { session: null, peers: null, tables: null, problem: null, answeredAt: new Date() };

const listeners = [];

export function onCluster(listener) {
  listeners.push(listener);
}

const statesOf = (peers) => peers?.map((peer) => `${peer.name} ${peer.state} ${peer.level}`).join();
let tablesDue = 0;

async function refresh() {
  try {
    const peers = await get('peers', {}, PEERS_TIMEOUT);
    if (performance.now() >= tablesDue || statesOf(peers) !== statesOf(cluster.peers)) {
      [cluster.tables, cluster.session] = await Promise.all([get('tables'), get('session')]);
      tablesDue = performance.now() + tablesInterval(peers.length);
    }
    Object.assign(cluster, { peers, problem: null, answeredAt: new Date() });
  } catch (error) {
    cluster.problem = Problem.from(error);
    tablesDue = 0;
  }
  for (const listener of listeners) listener();
}

export function followCluster(session) {
  cluster.session = session;
  poll(refresh, INTERVAL).start();
}

/** Polls a route for a view. show gets the last good reply, and any problem that the shell does not already tell of. */
export function follow(path, options, interval, show) {
  let last = null;
  return poll(async () => {
    let problem = null;
    try {
      last = await get(path, options);
    } catch (error) {
      problem = Problem.from(error);
    }
    show(last, problem?.kind === 'offline' ? null : problem);
  }, interval);
}

export const isStream = (table) => table.shards.some((shard) => shard.stream);

/** Lists a node's shards, each with its table's name. */
export const shardsAt = (node) =>
  (cluster.tables ?? []).flatMap((table) => table.shards.filter((shard) => shard.node === node).map((shard) => ({ ...shard, name: table.name })));
