// Package discovery says who is in the cluster, how far away, and offering what. Its answer
// is a [Snapshot], which never changes.
//
// Members are found by mDNS, at configured addresses, in the saved list and
// through each other. Each signs an advert of its offer and addresses, which
// every node keeps on disk and may pass on, so a node that is down is still known.
//
// A worker for each peer keeps a connection, polls, and exchanges rosters or adverts when
// the poll shows a difference. That alone converges. Gossipsub's notices and Serf's tags only
// make it poll sooner, and Serf detects the peers that die in silence. A poll also carries the
// peer's estimates of its links, so every node knows every pair, and can rank the relays
// for the mesh. No estimate is stored.
//
// Serf and gossipsub decode their own messages, and trust nodes not to send harmful ones.
//
// [Discovery] wires these parts, each of which uses only those above it:
//
//	advertStore  the newest advert of each node
//	linkTable    each node's estimates of its links, its load and its clock
//	gossip       Serf, over the mesh
//	topics       gossipsub: notices and broadcasts
//	announcer    tells the cluster that our advert or links have changed
//	advertSync   exchanges adverts
//	rosterSync   exchanges rosters
//	poller       the worker for each peer
//	linkMonitor  decides when to probe a link
//	meshWatcher  starts and stops those two for each peer, and logs what changes
//	seeds        dials the configured addresses
//	viewServer   answers users
//
// A user, which runs no daemon, has a [Client] in place of all that.
package discovery
