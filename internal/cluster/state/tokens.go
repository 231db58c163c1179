package state

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

const (
	tokensFile = "tokens"
	// Those that expire or only publish are kept apart, so that a build which knows no such
	// limits does not take them for tokens that have none.
	limitedTokensFile = "limited-tokens"
)

// Token is what a node keeps of one for its listeners. The secret is random, so a plain digest hides it.
type Token struct {
	Name     string
	Digest   [sha256.Size]byte
	Level    privacy.Level
	ReadOnly bool
	Created  time.Time
	// Lifetime is nil for one that does not expire.
	Lifetime *clock.Lifetime `msgpack:"Lease,omitempty"`
	// Publish names streams. A token that has any may publish to them, and do nothing else.
	Publish []string `msgpack:",omitempty"`
}

func (t Token) file() string {
	if t.Lifetime != nil || len(t.Publish) > 0 {
		return limitedTokensFile
	}
	return tokensFile
}

var tokenFiles = []string{tokensFile, limitedTokensFile}

// TokensFile holds the tokens that are in force.
type TokensFile struct{ dir string }

// TokensFile returns the folder's.
func (f Folder) TokensFile() TokensFile { return TokensFile{f.Path()} }

func (t TokensFile) part(name string) File[[]Token] {
	return File[[]Token]{filepath.Join(t.dir, name), name}
}

// Load returns them all.
func (t TokensFile) Load() ([]Token, error) {
	var all []Token
	for _, name := range tokenFiles {
		tokens, err := t.part(name).Load()
		if errors.Is(err, ErrDamaged) {
			return nil, fault.From(err).Fix("Remove it, restart the node, and make new tokens.")
		}
		if err != nil {
			return nil, err
		}
		all = append(all, tokens...)
	}
	return all, nil
}

// Save replaces them all.
func (t TokensFile) Save(all []Token) error {
	byFile := map[string][]Token{}
	for _, token := range all {
		byFile[token.file()] = append(byFile[token.file()], token)
	}
	for _, name := range tokenFiles {
		part := t.part(name)
		if _, err := os.Stat(part.path); errors.Is(err, os.ErrNotExist) && byFile[name] == nil {
			continue
		}
		if err := part.Save(byFile[name]); err != nil {
			return err
		}
	}
	return nil
}
