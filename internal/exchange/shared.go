package exchange

import (
	"os"
	"path/filepath"
)

// NewSharedAudit returns a log that other processes write too. inTurn runs its
// argument while none of them does.
func NewSharedAudit(dir string, inTurn func(func() error) error) *Audit {
	a := NewAudit(dir)
	a.inTurn = func(use func() error) error {
		return inTurn(func() error {
			if err := a.catchUp(); err != nil {
				return err
			}
			return use()
		})
	}
	return a
}

// catchUp takes in what the others have added, and lets go of a file that one of them has rotated.
func (a *Audit) catchUp() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.file == nil {
		return nil
	}
	held, err := a.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(filepath.Join(a.dir, auditName)); err != nil || !os.SameFile(held, named) {
		return a.close()
	}
	a.file.size = held.Size()
	return nil
}
