package vector

// Program is scalar expressions over one row.
type Program struct {
	// Inputs are the types of the columns c0, c1 and so on, which are all that the expressions read.
	Inputs []Type
	// SQL has each expression, and Outputs its type.
	SQL     []string
	Outputs []Type
	// Zone is the session's time zone.
	Zone string
}

// Evaluator has DuckDB work out programs. It is safe for concurrent use, and so are its functions.
type Evaluator interface {
	// Prepare is cheap, and holds nothing of DuckDB's. Equal programs share what is open for them.
	Prepare(Program) Func
}

// Func is a prepared program.
type Func interface {
	// Eval returns a vector for each expression. One that fails on a row gives NULL there, and
	// failed then lists the row under it, in order. failed is nil if none has. An error is no row's fault.
	Eval(in Batch) (out Batch, failed [][]int32, err error)
	// Why returns DuckDB's reason for an expression's failure on a row. It may quote the row's values,
	// and names no column c0 or other part of the statement. It takes about a millisecond.
	Why(in Batch, row, expr int) string
}
