//go:build !cgo

package direct

import (
	"database/sql"
	"errors"

	"github.com/edged/edged/internal/sql/vector"
)

// Without cgo no instance opens, so nothing here is reached.

// Conn is a connection, used past its driver.
type Conn struct{}

// Of fails in this build.
func Of(*sql.Conn) (Conn, error) { return Conn{}, errors.ErrUnsupported }

// Register fails in this build.
func (Conn) Register() error { return errors.ErrUnsupported }

// Read fails in this build.
func (Conn) Read(string, []vector.Type, func(vector.Batch) error) error { return errors.ErrUnsupported }

// Open fails in this build.
func (Conn) Open(vector.Program, bool) (*Statement, error) { return nil, errors.ErrUnsupported }

// Offer does nothing in this build.
func Offer([]vector.Type, Rows) (from string, release func()) { return "", func() {} }

// Statement is a program that stays open.
type Statement struct{}

// Run fails in this build.
func (*Statement) Run(vector.Batch, *Result, int) error { return errors.ErrUnsupported }

// Close does nothing in this build.
func (*Statement) Close() {}
