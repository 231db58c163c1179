package sqlgen

// value is an expression, with what it takes to use it sensibly.
type value struct {
	*phrase
	// name is set for a column.
	name   string
	kind   kind
	domain int
}

// scope is the columns that an expression can read.
type scope []value

func (s scope) of(k kind) scope {
	return keep(s, func(v value) bool { return k == anyKind || v.kind == k })
}

func (s scope) named(name string) scope {
	return keep(s, func(v value) bool { return v.name == name })
}

// first and last return about one table's columns from each end of a join's.
func (s scope) first() scope { return s[:min(len(s), 6)] }
func (s scope) last() scope  { return s[max(len(s)-6, 0):] }

// exprWriter writes the expressions that have no subquery.
type exprWriter struct {
	*dice
	odds odds
	// key is the column by which the tables are partitioned.
	key     string
	serials *serials
}

func (w *exprWriter) literal(k kind, domain int) value {
	s := k.value(w.below(max(domain, 1)))
	switch {
	case k == date:
		s = "DATE '" + s + "'"
	case k != number:
		s = "'" + s + "'"
	case w.chance(8):
		s += ".5"
	}
	return value{phrase: sql(s), kind: k, domain: domain}
}

// column returns a column of a kind, often the partitioning key, or else a constant.
func (w *exprWriter) column(s scope, k kind) value {
	s = s.of(k)
	if keys := s.named(w.key); len(keys) > 0 && w.chance(w.odds.key/4) {
		s = keys
	}
	if len(s) > 0 {
		return pick(w.dice, s...)
	}
	// A constant by itself would be a position in GROUP BY.
	v := w.literal(max(k, number), 4)
	v.phrase = sql("coalesce(@, NULL)", v.phrase)
	return v
}

// expr returns a value that cannot fail, and is exact.
func (w *exprWriter) expr(s scope, k kind) value {
	v := w.column(s, k)
	if !w.chance(w.odds.computed) {
		return v
	}
	return w.computed(s, v)
}

func (w *exprWriter) computed(s scope, v value) value {
	constant, other := w.literal(v.kind, v.domain).phrase, w.column(s, v.kind).phrase
	forms := []*phrase{
		sql("coalesce(@, @)", v.phrase, constant),
		sql("coalesce(@, @)", v.phrase, other),
		sql("nullif(@, @)", v.phrase, constant),
		sql("CASE WHEN @ THEN @ ELSE @ END", w.filter(s), v.phrase, pick(w.dice, constant, other, sql("NULL"))),
	}
	switch v.kind {
	case number:
		forms = append(forms, sql("(@ + 1)", v.phrase), sql("(@ % 3)", v.phrase), sql("(@ + @)", v.phrase, other), sql("CAST(@ AS INTEGER)", v.phrase))
	case text:
		forms = append(forms, sql("lower(@)", v.phrase))
	case date:
		forms = append(forms, sql("(@ + INTERVAL 1 DAY)", v.phrase), sql("CAST(@ AS DATE)", v.phrase))
	}
	return value{phrase: pick(w.dice, forms...).or(v.phrase), kind: v.kind, domain: v.domain}
}

func (w *exprWriter) comparison() string {
	return pick(w.dice, "<", "<=", ">", ">=", "<>", "<>", "=", "IS DISTINCT FROM")
}

// filter returns a condition on one column. Most keep most rows, so that answers are seldom empty.
func (w *exprWriter) filter(s scope) *phrase {
	v := w.column(s, anyKind)
	constant := func() *phrase { return w.literal(v.kind, v.domain).phrase }
	low := w.literal(v.kind, v.domain/3).phrase
	switch w.below(12) {
	case 0:
		return sql(pick(w.dice, "@ IS NULL", "@ IS NOT NULL", "@ IS NOT NULL"), v.phrase)
	case 1:
		return sql("@ "+pick(w.dice, "IN", "NOT IN")+" (@, @, @)", v.phrase, low, constant(), constant())
	case 2:
		return sql("@ "+pick(w.dice, "", "NOT ")+"BETWEEN @ AND @", v.phrase, low, constant())
	case 3:
		return sql("(@ IS NULL OR @ > @)", v.phrase, v.phrase, constant())
	case 4:
		return sql("coalesce(@, @) <= @", v.phrase, low, constant())
	case 5:
		return sql("(@ < @) IS NOT TRUE", v.phrase, constant())
	case 6, 7:
		switch v.kind {
		case text:
			return sql(pick(w.dice, "@ NOT LIKE '%1'", "@ LIKE 'w000%'"), v.phrase)
		case number:
			return sql(pick(w.dice, "@ % 2 = 0", "CAST(@ AS VARCHAR) NOT LIKE '%.%'", "12 / (@ + 1) < 5"), v.phrase)
		case digits:
			return sql(pick(w.dice, "CAST(@ AS INTEGER) > 1", "@ LIKE '0%'"), v.phrase)
		}
	}
	return sql("@ "+w.comparison()+" @", v.phrase, constant())
}

// condition returns any condition with no subquery.
func (w *exprWriter) condition(s scope) *phrase {
	if !w.chance(w.odds.tangled) {
		return w.filter(s)
	}
	a, b := w.filter(s), w.filter(s)
	switch w.below(6) {
	case 0:
		return sql("NOT (@ AND @)", a, b).or(a, b)
	case 1:
		return sql("(@ OR @)", a, b).or(a, b)
	case 2:
		return sql("((@) OR (@))", w.serials.all("", a, b), w.serials.all("", pick(w.dice, a, w.filter(s)), w.filter(s))).or(a, b)
	case 3:
		return sql(pick(w.dice, "1 = 1", "1 = 1", "2 > 1", "1 = 0", "NULL"))
	}
	v := w.expr(s, anyKind)
	return sql("@ "+w.comparison()+" @", v.phrase, w.expr(s, v.kind).phrase)
}

// pair returns a column of each side to join on.
func (w *exprWriter) pair(left, right scope) (l, r value) {
	if l, r := left.named(w.key), right.named(w.key); len(l) > 0 && len(r) > 0 && l[0].kind == r[0].kind && w.chance(w.odds.key) {
		return pick(w.dice, l.of(r[0].kind)...), r[0]
	}
	for _, r := range shuffled(w.dice, right) {
		like := left.of(r.kind)
		if same := like.named(r.name); len(same) > 0 && w.chance(60) {
			like = same
		}
		if numbers := left.of(number); r.kind == digits && len(numbers) > 0 {
			like = numbers
		}
		if len(like) > 0 {
			return pick(w.dice, like...), r
		}
	}
	return w.column(left, right[0].kind), right[0]
}

// link returns a condition between two sides, and one in how many pairs of rows it keeps.
func (w *exprWriter) link(left, right scope) (*phrase, int) {
	l, r := w.pair(left, right)
	oneIn := max(l.domain, r.domain, 1)
	if w.chance(50) {
		l, r, left = r, l, right
	}
	equal := sql("@ = @", l.phrase, r.phrase)
	if !w.chance(w.odds.tangled) || l.kind != r.kind {
		return equal, oneIn
	}
	both := append(scope{r}, left...)
	switch w.below(8) {
	case 0, 4, 5:
		return sql("@ IS NOT DISTINCT FROM @", l.phrase, r.phrase).or(equal), min(oneIn, 16)
	case 1:
		return sql("@ "+w.comparison()+" @", l.phrase, r.phrase).or(equal), 1
	case 2:
		return sql("(@ OR @)", equal, w.filter(both)).or(equal), 1
	case 3:
		return sql("((@) OR (@))", w.serials.all("", equal, w.filter(both), w.filter(both)), w.serials.all("", equal, w.filter(both))).or(equal), oneIn
	}
	return sql("@ = @", w.computed(left, l).phrase, r.phrase).or(equal), min(oneIn, 8)
}

// aggregate returns an aggregate call whose result has a kind.
func (w *exprWriter) aggregate(s scope, k kind) value {
	if k == anyKind && w.chance(85) {
		k = number
	}
	arg := w.expr(s, k)
	result := value{kind: arg.kind, domain: arg.domain}
	call, around := sql(pick(w.dice, "min(@)", "max(@)"), arg.phrase), "@"
	if k == number {
		counted := w.expr(s, anyKind).phrase
		switch w.below(14) {
		case 0, 1, 2:
			call = sql("count(*)")
		case 3:
			call = sql("count(@)", counted)
		case 4:
			call = sql(pick(w.dice, "count(DISTINCT @)", "count(DISTINCT @)", "approx_count_distinct(@)"), counted)
		case 5, 6, 7:
			call = sql(pick(w.dice, "sum(@)", "sum(@)", "sum(@)", "sum(DISTINCT @)", "sum(2)"), arg.phrase)
		case 8:
			// Rounding keeps it exact in a later sum, and pi keeps it from the edges at which it rounds.
			call, around = sql(pick(w.dice, "avg(@)", "avg(@)", "avg(DISTINCT @)", "stddev_pop(@)", "var_samp(@)", "median(@)"), arg.phrase), "floor(@ * pi())"
		case 9:
			call, around = sql(pick(w.dice, "count_if(@)", "bool_or(@)", "bool_and(@)"), w.filter(s)), "CAST(@ AS INTEGER)"
		}
	}
	if w.chance(12) {
		call = sql("@@", call, w.serials.optional(sql(" FILTER (WHERE @)", w.condition(s))))
	}
	result.phrase = sql(around, call)
	return result
}

// window returns a window call to which the order of tied rows does not matter.
func (w *exprWriter) window(s scope) value {
	arg := w.column(s, number).phrase
	call := sql(pick(w.dice, "rank()", "dense_rank()", "count(*)", "sum(@)", "min(@)", "count(@)"), arg)
	over := list("", " ")
	if w.chance(75) {
		over.parts = append(over.parts, w.serials.optional(sql("PARTITION BY @", w.column(s, anyKind).phrase)))
	}
	// With no order, dense_rank can crash DuckDB 2.0, and so the oracle.
	if order := sql("ORDER BY @"+w.direction(), w.column(s, anyKind).phrase); call.format == "dense_rank()" {
		over.parts = append(over.parts, order)
	} else if w.chance(70) {
		over.parts = append(over.parts, w.serials.optional(order))
	}
	return value{phrase: sql("@ OVER (@)", call, over), kind: number, domain: 6}
}

func (w *exprWriter) direction() string {
	return pick(w.dice, "", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST")
}

// like returns a value for a slot.
func (w *exprWriter) like(s scope, want slot) value {
	if same := s.of(want.kind).named(want.like); want.like != "" && len(same) > 0 && w.chance(85) {
		return pick(w.dice, same...)
	}
	return w.expr(s, want.kind)
}
