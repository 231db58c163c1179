package pgwire

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/edged/edged/internal/api"
)

// command parses a statement that the listener answers by itself, or returns nil for any other.
func (p *parser) command() *statement {
	switch verb := p.takeAny("begin", "start transaction", "commit", "end", "rollback", "abort", "savepoint", "release",
		"set", "reset", "show", "discard", "deallocate", "unlisten", "declare", "fetch", "close"); verb {
	case "begin", "start transaction":
		return p.begin(strings.ToUpper(verb))
	case "commit", "end", "rollback", "abort":
		return p.finish(verb == "commit" || verb == "end")
	case "savepoint":
		name := p.name()
		return commandOf("SAVEPOINT", func(c *conn) error { return c.txn.save(name) })
	case "release":
		p.take("savepoint")
		name := p.name()
		return commandOf("RELEASE", func(c *conn) error { return c.txn.unwind(name, false) })
	case "set":
		return p.set()
	case "reset":
		if p.take("all") {
			return commandOf("RESET", resetAll)
		}
		return commandOf("RESET", assignment{name: p.settingName(), reset: true}.apply)
	case "show":
		return p.show()
	case "discard":
		return p.discard()
	case "deallocate":
		return p.deallocate()
	case "unlisten":
		if !p.take("*") {
			p.name()
		}
		return commandOf("UNLISTEN", nothing)
	case "declare":
		return p.declare()
	case "fetch":
		return p.fetch()
	case "close":
		return p.close()
	}
	return nil
}

// commandOf returns a statement that needs no parameters, and always has one tag.
func commandOf(tag string, do func(*conn) error) *statement {
	return &statement{command: func(c *conn, _ []api.Param) (string, error) { return tag, do(c) }}
}

func nothing(*conn) error { return nil }

// modes consumes those of a transaction, of which only the isolation can matter.
func (p *parser) modes(name string, local bool) func(*conn) error {
	apply := nothing
	for p.more() {
		if p.take("isolation", "level") {
			level := p.takeAny("serializable", "repeatable read", readCommitted, "read uncommitted")
			apply = (assignment{name: name, value: level, local: local}).apply
			if level == "" {
				p.fail()
			}
		} else if p.takeAny(",", "read only", "read write", "deferrable", "not deferrable") == "" {
			p.fail()
		}
	}
	return apply
}

func (p *parser) begin(tag string) *statement {
	p.takeAny("work", "transaction")
	modes := p.modes(isolationSetting, true)
	return commandOf(tag, func(c *conn) error {
		if c.txn.status != idle {
			c.warn(inTransaction, "there is already a transaction in progress")
		}
		err := modes(c)
		if err == nil {
			c.txn.status = open
		}
		return err
	})
}

func (p *parser) finish(commit bool) *statement {
	p.takeAny("work", "transaction")
	if !commit && p.take("to") {
		p.take("savepoint")
		name := p.name()
		st := commandOf("ROLLBACK", func(c *conn) error { return c.txn.unwind(name, true) })
		st.allowedIfFailed = true
		return st
	}
	chain := p.takeAny("and chain", "and no chain") == "and chain"
	return &statement{allowedIfFailed: true, command: func(c *conn, _ []api.Param) (string, error) {
		if c.txn.status == idle {
			c.warn(noTransaction, errNoTransaction.Error())
		}
		commit := commit && c.txn.status != failed
		c.portals.closeAll()
		c.txn.finish(commit)
		if chain {
			c.txn.status = open
		}
		if commit {
			return "COMMIT", nil
		}
		return "ROLLBACK", nil
	}}
}

// assignment is a SET or a RESET.
type assignment struct {
	name, value  string
	reset, local bool
}

func (a assignment) apply(c *conn) error {
	s, err := findSetting(a.name)
	if err != nil {
		return err
	}
	value := c.txn.initial[s.name]
	if !a.reset {
		value, err = s.accept(a.value, c.txn.now[s.name])
		if err != nil {
			return err
		}
	}
	c.txn.set(s.name, value, a.local)
	return nil
}

func resetAll(c *conn) error {
	c.txn.scope = scope{c.txn.initial, c.txn.initial}
	return nil
}

// sqlSpellings has the settings that SQL also names in words of their own.
var sqlSpellings = map[string]string{
	"time zone": zoneSetting, "names": "client_encoding", "schema": "search_path",
	"transaction isolation level": isolationSetting, "session authorization": userSetting,
}

func (p *parser) spelledSetting() string {
	for words, name := range sqlSpellings {
		if p.takeAny(words) != "" {
			return name
		}
	}
	return ""
}

func (p *parser) settingName() string {
	name := p.spelledSetting()
	if name == "" {
		name = p.name()
		if p.take(".") {
			name += "." + p.name()
		}
	}
	return name
}

func (p *parser) set() *statement {
	if p.take("session", "characteristics", "as", "transaction") {
		return commandOf("SET", p.modes("default_"+isolationSetting, false))
	}
	if p.takeAny("transaction", "local transaction", "session transaction") != "" {
		return commandOf("SET", p.modes(isolationSetting, true))
	}
	a := assignment{name: p.spelledSetting()}
	if a.name == "" {
		a.local = p.takeAny("local", "session") == "local"
		a.name = p.spelledSetting()
	}
	if a.name == "" {
		a.name = p.settingName()
		if p.takeAny("to", "=") == "" {
			p.fail()
		}
	}
	a.reset = p.take("default") || a.name == zoneSetting && p.take("local")
	if !a.reset {
		values := []string{p.value()}
		for p.take(",") {
			values = append(values, p.value())
		}
		a.value = strings.Join(values, ", ")
	}
	return commandOf("SET", func(c *conn) error {
		if a.local && c.txn.status == idle {
			c.warn(noTransaction, "SET LOCAL lasts only to the end of a transaction, and none has begun")
		}
		return a.apply(c)
	})
}

// value consumes a string, a word or a number.
func (p *parser) value() string {
	if p.more() && p.tokens[0].text[0] == '\'' {
		return p.quoted("'")
	}
	value := p.takeAny("-", "+") + p.name()
	if p.take(".") {
		value += "." + p.name()
	}
	return value
}

func (p *parser) show() *statement {
	if p.take("all") {
		return &statement{source: shown(""), tag: "SHOW"}
	}
	return &statement{source: shown(p.settingName()), tag: "SHOW"}
}

// shown is the source of a setting's value, or of all if it is empty.
type shown string

func (name shown) describe(context.Context, *conn, api.DescribeRequest) (api.Description, error) {
	if name == "" {
		return api.Description{Columns: textColumns("name", "setting")}, nil
	}
	s, err := findSetting(string(name))
	return api.Description{Columns: textColumns(s.name)}, err
}

func (name shown) query(ctx context.Context, c *conn, _ api.QueryRequest, out api.Rows) error {
	d, err := name.describe(ctx, c, api.DescribeRequest{})
	if err == nil {
		err = out.Head(api.Head{Columns: d.Columns})
	}
	if err != nil {
		return err
	}
	if name != "" {
		return out.Row([]*string{new(c.txn.now[d.Columns[0].Name])})
	}
	for _, s := range knownSettings {
		if err := out.Row([]*string{&s.name, new(c.txn.now[s.name])}); err != nil {
			return err
		}
	}
	return nil
}

func textColumns(names ...string) (columns []api.Column) {
	for _, name := range names {
		columns = append(columns, api.Column{Name: name, Type: "VARCHAR"})
	}
	return columns
}

func (p *parser) discard() *statement {
	what := p.takeAny("all", "plans", "sequences", "temp", "temporary")
	if what == "" {
		p.fail()
	} else if what != "all" {
		return commandOf("DISCARD "+strings.ToUpper(what), nothing)
	}
	return commandOf("DISCARD ALL", func(c *conn) error {
		if c.txn.status != idle {
			return failure(inTransaction, "DISCARD ALL cannot run inside a transaction")
		}
		c.portals.closeAll()
		return cmp.Or(deallocateAll(c), resetAll(c))
	})
}

func deallocateAll(c *conn) error {
	maps.DeleteFunc(c.statements, func(name string, _ *statement) bool { return name != "" })
	return nil
}

func (p *parser) deallocate() *statement {
	p.take("prepare")
	if p.take("all") {
		return commandOf("DEALLOCATE ALL", deallocateAll)
	}
	name := p.name()
	return commandOf("DEALLOCATE", func(c *conn) error {
		_, err := c.statement(name)
		delete(c.statements, name)
		return err
	})
}
