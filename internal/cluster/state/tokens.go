package state

import (
	"crypto/sha256"
	"errors"
	"os"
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
	// Lease is nil for one that does not expire.
	Lease *clock.Lease `msgpack:",omitempty"`
	// Publish names streams. A token that has any may publish to them, and do nothing else.
	Publish []string `msgpack:",omitempty"`
}

func (t Token) file() string {
	if t.Lease != nil || len(t.Publish) > 0 {
		return limitedTokensFile
	}
	return tokensFile
}

var tokenFiles = []string{tokensFile, limitedTokensFile}

// Tokens loads those that are in force.
func (f Folder) Tokens() (all []Token, _ error) {
	for _, name := range tokenFiles {
		var tokens []Token
		if _, err := load(f.Path(name), name, &tokens); errors.Is(err, ErrDamaged) {
			return nil, fault.From(err).Fix("Remove it, restart the node, and make new tokens.")
		} else if err != nil {
			return nil, err
		}
		all = append(all, tokens...)
	}
	return all, nil
}

// SaveTokens stores those that are in force.
func (f Folder) SaveTokens(all []Token) error {
	byFile := map[string][]Token{}
	for _, t := range all {
		byFile[t.file()] = append(byFile[t.file()], t)
	}
	for _, name := range tokenFiles {
		if _, err := os.Stat(f.Path(name)); errors.Is(err, os.ErrNotExist) && byFile[name] == nil {
			continue
		}
		if err := store(f.Path(name), name, byFile[name]); err != nil {
			return err
		}
	}
	return nil
}
