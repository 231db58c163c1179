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
// The package does no I/O and keeps no state. docs/planner.md has the search
// space, the cost model and the limits.
package joinplan
