package state

import (
	"crypto/sha256"
	"errors"
	"time"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/privacy"
)

const tokensFile = "tokens"

// Token is what a node keeps of one for its listeners. The secret is random, so a plain digest hides it.
type Token struct {
	Name     string
	Digest   [sha256.Size]byte
	Level    privacy.Level
	ReadOnly bool
	Created  time.Time
}

// Tokens loads those that are in force.
func (f Folder) Tokens() (tokens []Token, err error) {
	if _, err = load(f.Path(tokensFile), tokensFile, &tokens); errors.Is(err, ErrDamaged) {
		err = fault.From(err).Fix("Remove it, restart the node, and make new tokens.")
	}
	return tokens, err
}

// SaveTokens stores those that are in force.
func (f Folder) SaveTokens(tokens []Token) error {
	return store(f.Path(tokensFile), tokensFile, tokens)
}
