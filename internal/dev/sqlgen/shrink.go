package sqlgen

import (
	"regexp"
	"slices"
)

// Shrink returns a case that still fails, and of which no one step makes a
// smaller that does. A case that does not bind must not count as failing.
//
// Of the rules, it switches off all that it can: those left are what the fault needs.
func Shrink(c Case, rules []string, fails func(Case) bool) Case {
	s := &shrinker{best: c, fails: fails, progress: true}
	for s.progress {
		s.progress = false
		s.query()
		s.rules(rules)
		s.tables()
		for t := range s.best.World.Tables {
			s.shards(t)
			s.rows(t)
			s.columns(t)
		}
	}
	return s.best
}

type shrinker struct {
	best     Case
	fails    func(Case) bool
	progress bool
}

// try keeps a change to the case if it still fails.
func (s *shrinker) try(change func(*Case)) bool {
	c := s.best
	change(&c)
	if !s.fails(c) {
		return false
	}
	s.best, s.progress = c, true
	return true
}

// tryTable is try for one table. The change gets its own copy of the lists of columns and shards.
func (s *shrinker) tryTable(index int, change func(*Table)) bool {
	return s.try(func(c *Case) {
		c.World = &World{Tables: slices.Clone(c.World.Tables)}
		t := &c.World.Tables[index]
		t.Columns, t.Shards = slices.Clone(t.Columns), slices.Clone(t.Shards)
		change(t)
	})
}

func (s *shrinker) table(index int) Table { return s.best.World.Tables[index] }

// mentions reports whether the query has a word.
func (s *shrinker) mentions(word string) bool {
	return regexp.MustCompile(`\b` + word + `\b`).MatchString(s.best.Query.SQL())
}

func (s *shrinker) query() {
	for again := true; again; {
		again = slices.ContainsFunc(s.best.Query.smaller(), func(q Query) bool { return s.try(func(c *Case) { c.Query = q }) })
	}
}

func (s *shrinker) rules(rules []string) {
	for _, rule := range rules {
		if !slices.Contains(s.best.Without, rule) {
			s.try(func(c *Case) { c.Without = append(slices.Clip(c.Without), rule) })
		}
	}
}

func (s *shrinker) tables() {
	if read := keep(s.best.World.Tables, func(t Table) bool { return s.mentions(t.Name) }); len(read) < len(s.best.World.Tables) {
		s.try(func(c *Case) { c.World = &World{Tables: read} })
	}
}

// shards drops shards or merges them into the first, and makes replicas plain.
func (s *shrinker) shards(table int) {
	for i, shard := range slices.Backward(s.table(table).Shards) {
		drop := func(t *Table) { t.Shards = slices.Delete(t.Shards, i, i+1) }
		merge := func(t *Table) {
			t.Shards[0].Rows = slices.Concat(t.Shards[0].Rows, shard.Rows)
			drop(t)
		}
		if len(s.table(table).Shards) > 1 && s.tryTable(table, drop) {
			continue
		}
		if i > 0 && s.tryTable(table, merge) {
			continue
		}
		if shard.Replica != "" {
			s.tryTable(table, func(t *Table) { t.Shards[i].Replica, t.Shards[i].Nodes = "", shard.Nodes[:1] })
		}
	}
}

// rows drops runs of rows, from whole shards down to one at a time.
func (s *shrinker) rows(table int) {
	for i := range s.table(table).Shards {
		rows := func() []Row { return s.table(table).Shards[i].Rows }
		for size := len(rows()); size > 0; size /= 2 {
			for at := 0; at < len(rows()); {
				rest := slices.Concat(rows()[:at], rows()[min(at+size, len(rows())):])
				if !s.tryTable(table, func(t *Table) { t.Shards[i].Rows = rest }) {
					at += size
				}
			}
		}
	}
}

func (s *shrinker) columns(table int) {
	for i, column := range slices.Backward(s.table(table).Columns) {
		if len(s.table(table).Columns) == 1 || s.mentions(column.Name) {
			continue
		}
		s.tryTable(table, func(t *Table) {
			t.Columns = slices.Delete(t.Columns, i, i+1)
			for j, shard := range t.Shards {
				t.Shards[j].Rows = nil
				for _, row := range shard.Rows {
					t.Shards[j].Rows = append(t.Shards[j].Rows, slices.Concat(row[:i], row[i+1:]))
				}
			}
		})
	}
}
