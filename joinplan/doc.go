// Package joinplan finds the fastest way to run a query's joins across sites
// that the data's labels permit.
//
// Over slow links, where a join runs matters as much as the order of joins, and
// neither can be chosen first: the best order depends on which results are
// near each other. Labels tie the two closer still, since each join narrows
// the sites that may see its result. So [Search] chooses both at once, as
// QueryGuard does (Xu, Palanisamy and Joshi, 2018). Labels only remove plans.
// They are never a cost that speed could outweigh.
//
// Take a clinic that holds visits and a lab that holds results. Neither may see
// the other's table, and a doctor asks for their join over a narrow link.
// Sending both tables to the doctor is permitted, and slow. A hub that holds no
// data but satisfies both labels is near the two owners, so the plan joins
// there and sends the doctor only the answer. If the lab could see the
// clinic's data, the clinic would first send it the keys of the visits in
// question, and only matching results would travel. The package's example is
// this query.
//
// The search has four phases:
//
//  1. Check the problem, and refuse it if the requester, or every site that
//     could finish it, falls short of a label.
//  2. Solve each relation into a time for each site: the best copy of each
//     shard, or the nested block by these same phases.
//  3. Do the same for each connected set of relations, from its pairs of
//     connected subsets (Moerkotte and Neumann's DPccp). Past a budget, fix the
//     best few joins and repeat (Kossmann and Stocker's IDP).
//  4. Add the finishing step and the delivery, and read the steps back from the
//     fastest site.
//
// The package does no I/O and keeps no state.
//
// # Search space
//
// A step may run at any site that has a speed, can be reached from the requester,
// and satisfies the labels of all the shards beneath it, keys included. Whatever
// the label, a holder may scan its own shard, run its partial step, reduce it by
// keys that it may see, and finish a block that reads nothing else. Data goes
// straight from the step that makes it to the step that reads it.
//
// Every bushy tree of joins is tried, over sets of relations that have neighbours
// in each other. Neighbours are the relations of one predicate, an attached
// relation and those that it needs, and the smallest relations of parts that
// nothing else connects. There is no other cross product.
//
// A join of which one input is a single relation may use one key filter. The
// other input's distinct keys go to holders of the relation, and each shard is
// reduced or not on its own.
//
// # Cost model
//
// A plan costs the time along its critical path, until the requester has the last
// row. A step begins when its site has started and all its inputs have arrived.
//
//	a site starts   half the round trip from the requester
//	a transfer      Overhead + half the round trip + bytes / rate
//	a step's work   (rows in + rows out) / the site's speed
//
// Inputs of one step from one site queue on their link, in the order that they
// are ready. A join's rows are the product of its relations' rows and its
// predicates' selectivities. Of two equally fast ways to compute a result at a
// site, the one that sends fewer bytes wins.
//
// # Limits
//
// Steps do not overlap with their inputs, different steps do not compete for a
// link or a CPU, and memory is not modelled. Predicates are taken as independent,
// and keys as spread evenly. Where links are missing, a search past its budget can
// report [ErrUnreachable] although a plan exists. It never refuses wrongly, since
// refusals are decided before the search.
//
// A block that is used twice is planned, and run, twice. The budget does not bound
// the rounds of pairs, so dozens of tables that each have a shard on dozens of
// sites can take seconds to plan.
package joinplan
