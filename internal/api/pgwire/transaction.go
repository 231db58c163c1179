package pgwire

import "slices"

// status is a transaction's, as ReadyForQuery gives it.
type status byte

const (
	idle   status = 'I'
	open   status = 'T'
	failed status = 'E'
)

const maxSavepoints = 1024

// transaction is what one means where nothing can be written: a status, and settings that can be taken back.
type transaction struct {
	status status
	scope
	// initial is what RESET restores, and committed what ROLLBACK does.
	initial, committed settings
	savepoints         []savepoint
}

// scope has the settings in force, and those that would outlast a commit.
type scope struct{ now, lasting settings }

type savepoint struct {
	name string
	scope
}

func newTransaction(initial settings) transaction {
	return transaction{status: idle, scope: scope{initial, initial}, initial: initial, committed: initial}
}

func (t *transaction) set(name, value string, local bool) {
	if t.now = t.now.with(name, value); !local {
		t.lasting = t.lasting.with(name, value)
	}
}

func (t *transaction) fail() {
	if t.status == idle {
		t.finish(false)
	} else {
		t.status = failed
	}
}

func (t *transaction) finish(commit bool) {
	if commit {
		t.committed = t.lasting
	}
	t.status, t.scope, t.savepoints = idle, scope{t.committed, t.committed}, nil
}

var errNoTransaction = failure(noTransaction, "there is no transaction in progress")

func (t *transaction) save(name string) error {
	if t.status == idle {
		return errNoTransaction
	} else if len(t.savepoints) == maxSavepoints {
		return failure(tooLarge, "the transaction already has %d savepoints", maxSavepoints).hint("Release some.")
	}
	t.savepoints = append(t.savepoints, savepoint{name, t.scope})
	return nil
}

// unwind drops the savepoints after the newest of a name. It then returns to that one, or else drops it too.
func (t *transaction) unwind(name string, rollBack bool) error {
	if t.status == idle {
		return errNoTransaction
	}
	for i, s := range slices.Backward(t.savepoints) {
		if s.name == name {
			if t.savepoints = t.savepoints[:i]; rollBack {
				t.status, t.scope, t.savepoints = open, s.scope, append(t.savepoints, s)
			}
			return nil
		}
	}
	return failure(noSavepoint, "there is no savepoint %q", name)
}
