package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/internal/engine/direct"
	"github.com/edged/edged/internal/sql/vector"
)

const (
	// An expression's texts in one call may come to maxText bytes, plus textGrowth times the input's size.
	maxText, textGrowth = 32 << 20, 8
	// A few rows are not measured, since that would cost as much as to evaluate them.
	fewRows = 16
)

// Evaluator is a [vector.Evaluator] with an instance of its own, which can reach no file and
// opens at the first use. Its programs must have passed [Binder.CheckProgram], or be trusted.
//
// A failure on a row ends a statement. The program is then run under TRY, which costs more, but
// confines most failures to their rows. If TRY does not catch one, or refuses a volatile function,
// the program is split until the expression is alone, and the rows are halved until the row is.
type Evaluator struct {
	statements *statements
	// programs lets equal ones share what is learnt of them.
	programs *lru.Cache[programKey, *program]
	warm     sync.Once
}

// NewEvaluator returns one that belongs to no engine. The statements that it keeps open take about so much memory at most.
func NewEvaluator(memory uint64) *Evaluator {
	programs, _ := lru.New[programKey, *program](cacheSize) // only a size below 1 is an error
	return &Evaluator{statements: newStatements(memory), programs: programs}
}

// Evaluator returns the engine's own.
func (e *Engine) Evaluator() vector.Evaluator { return e.evaluator }

// Close waits for the calls that are running, and frees all that it holds.
func (e *Evaluator) Close() error { return e.statements.close() }

// Prepare implements [vector.Evaluator].
func (e *Evaluator) Prepare(p vector.Program) vector.Func {
	// So that a query's first event need not wait for the instance. If that fails to open, the first call says why.
	e.warm.Do(func() {
		go func() { _, _ = e.statements.instance() }()
	})
	return e.prepare(p)
}

func (e *Evaluator) prepare(p vector.Program) *program {
	key := keyOf(p)
	prepared, ok := e.programs.Get(key)
	if !ok {
		prepared = &program{Program: p, key: key, evaluator: e}
		e.programs.Add(key, prepared)
	}
	return prepared
}

type programKey [sha256.Size]byte

func keyOf(p vector.Program) programKey {
	return sha256.Sum256(fmt.Appendf(nil, "%#v", p))
}

// program is a prepared one.
type program struct {
	vector.Program
	key       programKey
	evaluator *Evaluator
	guard     atomic.Uint32
	// split is set once its halves are run apart.
	split atomic.Pointer[[2]*program]
}

// A program's guard says whether it is run under TRY. It only rises.
const (
	// unguarded is for one that has never failed.
	unguarded = iota
	guarded
	// unguardable is for one expression that TRY refuses.
	unguardable
)

// part returns the program of some of its expressions.
func (p *program) part(from, to int) *program {
	return p.evaluator.prepare(vector.Program{Inputs: p.Inputs, SQL: p.SQL[from:to], Outputs: p.Outputs[from:to], Zone: p.Zone})
}

// Eval implements [vector.Func].
func (p *program) Eval(in vector.Batch) (out vector.Batch, failed [][]int32, err error) {
	if len(p.SQL) != len(p.Outputs) {
		return vector.Batch{}, nil, errUntyped
	}
	result := p.newResult(in)
	if len(p.SQL) > 0 {
		err = p.eval(in, result, 0)
	}
	if err != nil {
		return vector.Batch{}, nil, err
	}
	return vector.Batch{Columns: result.Columns, Rows: in.Rows}, result.Failed, nil
}

var errUntyped = errors.New("a program does not have one type for each expression")

func (p *program) newResult(in vector.Batch) *direct.Result {
	result := &direct.Result{Columns: vector.NewBatch(p.Outputs).Columns, MostText: maxText}
	if in.Rows > fewRows {
		for i := range result.Columns {
			result.Columns[i].Grow(in.Rows)
		}
		result.MostText += textGrowth * int64(in.Size())
	}
	return result
}

// eval adds its values for some rows to a result, in which its expressions are those from first on.
func (p *program) eval(in vector.Batch, into *direct.Result, first int) error {
	if in.Rows == 0 {
		return nil
	}
	if halves := p.split.Load(); halves != nil {
		if err := halves[0].eval(in, into, first); err != nil {
			return err
		}
		return halves[1].eval(in, into, first+len(halves[0].SQL))
	}
	before, guard := into.Columns[first].Len(), p.guard.Load()
	err := p.evaluator.statements.run(statementKey{p.key, guard == guarded}, p.Program, in, into, first)
	if err == nil {
		return nil
	}
	_, ended := errors.AsType[*endedError](err)
	volatile := !ended && guard == guarded && isVolatileInTry(err)
	if !ended && !volatile {
		return err
	}
	rest := in.Slice(into.Columns[first].Len()-before, in.Rows)
	switch {
	case guard == unguarded:
		p.guard.CompareAndSwap(unguarded, guarded)
	case len(p.SQL) > 1:
		half := len(p.SQL) / 2
		p.split.Store(&[2]*program{p.part(0, half), p.part(half, len(p.SQL))})
	case volatile:
		p.guard.Store(unguardable)
	case rest.Rows > 1:
		if err := p.eval(rest.Slice(0, rest.Rows/2), into, first); err != nil {
			return err
		}
		rest = rest.Slice(rest.Rows/2, rest.Rows)
	case in.Rows == 1:
		into.Fail(first)
		return nil
	}
	return p.eval(rest, into, first)
}

// Why implements [vector.Func].
func (p *program) Why(in vector.Batch, row, expr int) string {
	one, in := p.part(expr, expr+1), in.Slice(row, row+1)
	err := p.evaluator.statements.run(statementKey{one.key, false}, one.Program, in, one.newResult(in), 0)
	if err != nil {
		return expressionProblem(err)
	}
	return "its values are too long, or it fails only by chance"
}
