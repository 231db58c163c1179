package sqlgen

// odds are the chances, in percent, of each feature wherever a query could have it.
type odds struct {
	join, using, derived, subquery, filter  int
	group, distinct, window, limit, combine int
	// computed is for an expression in the place of a column, and tangled for a condition that is not a plain one.
	computed, tangled int
	// key and partitioned are for choosing the partitioning's column and tables,
	// and chain for joining to the table that was joined last.
	key, partitioned, chain int

	// joins are the kinds of join to choose from.
	joins []string
	// wrapped says that the first item of FROM is a derived table.
	wrapped bool
	// budget is how many joins and nested queries there may be.
	budget int
}

// drawOdds returns one query's odds. Half are aimed at a rule that needs several features at once.
func drawOdds(d *dice) odds {
	o := odds{
		join: pick(d, 15, 50, 70), using: pick(d, 0, 30, 80), derived: pick(d, 0, 25, 60), subquery: pick(d, 0, 0, 25, 50), filter: pick(d, 10, 35, 55),
		group: pick(d, 10, 40, 80), distinct: pick(d, 0, 10, 40), window: pick(d, 0, 0, 30), limit: pick(d, 0, 15, 50), combine: pick(d, 0, 0, 10, 40),
		computed: pick(d, 0, 10, 30), tangled: pick(d, 0, 20, 50), key: pick(d, 20, 70, 100), chain: pick(d, 0, 50), budget: 2 + d.below(5),
		joins: pick(d, []string{"INNER"}, []string{"INNER", "LEFT"}, []string{"LEFT", "LEFT", "RIGHT"}, []string{"INNER", "LEFT", "SEMI", "ANTI"},
			[]string{"INNER", "INNER", "LEFT", "RIGHT", "FULL", "FULL", "SEMI", "ANTI", "CROSS"}),
	}
	switch d.below(10) {
	case 0, 1: // joins and groups within shards
		o.key, o.partitioned, o.computed, o.tangled, o.filter = 100, 100, 0, pick(d, 0, 20), 20
		o.wrapped, o.derived, o.join, o.group, o.window, o.limit, o.combine = d.chance(70), 10, 85, 70, 0, 5, 0
		o.joins, o.budget = []string{"INNER", "INNER", "LEFT", "LEFT", "LEFT", "RIGHT", "SEMI", "ANTI"}, pick(d, 1, 1, 2, 3)
		if d.chance(30) {
			o.join, o.subquery = 15, 80
		}
	case 2: // keys that are taken from a padded side, and match NULL
		o.joins, o.join, o.chain, o.tangled = []string{"LEFT", "LEFT", "LEFT", "INNER", "SEMI", "ANTI"}, 80, 90, 70
		o.derived, o.filter, o.group, o.combine = 5, 20, 10, 0
	case 3: // aggregates below a join
		o.joins, o.join, o.group, o.key = []string{"INNER", "INNER", "LEFT", "LEFT", "SEMI"}, 60, 100, 30
		o.derived, o.subquery, o.filter, o.combine = 5, 10, 10, 0
	case 4: // conditions that sink into a derived table
		o.wrapped, o.filter, o.group, o.combine, o.limit, o.subquery = true, 70, 50, 35, 40, 0
		o.join, o.derived = pick(d, 10, 40), 10
	}
	return o
}
