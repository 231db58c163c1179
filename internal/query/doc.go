// Package query holds what the callers of a one-off query see: the request, the
// answer, the plan, the errors and the limits. The work is done below it.
//
//	client       has a node coordinate for a member that has no SQL engine
//	coordinator  binds and plans a query, and directs the sites that run it
//	site         runs a node's fragments of anyone's query
//
// A query goes down that list and never back: the client reaches a coordinator, and a
// coordinator the other nodes' sites, only through the messages of package protocol.
//
// A coordinator uses bind to check a text against the tables, and access to check it
// against their labels. Package inventory has the tables that the nodes offer, and
// cellstore the cells that a site gives under a release rule.
package query
