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

// transaction has only a status and settings to roll back, since nothing can be written.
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
	t.now = t.now.with(name, value)
	if !local {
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
	}
	if len(t.savepoints) == maxSavepoints {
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
		if s.name != name {
			continue
		}
		if rollBack {
			t.status, t.scope, t.savepoints = open, s.scope, t.savepoints[:i+1]
		} else {
			t.savepoints = t.savepoints[:i]
		}
		return nil
	}
	return failure(noSavepoint, "there is no savepoint %q", name)
}

var errFailedTransaction = failure(failedTransaction, "the transaction has failed, and takes no more statements").hint("End it with ROLLBACK.")

// admit refuses what may not run in a failed transaction.
func (t *transaction) admit(st *statement) error {
	if t.status == failed && !st.allowedIfFailed {
		return errFailedTransaction
	}
	return nil
}
