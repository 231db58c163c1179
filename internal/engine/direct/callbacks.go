//go:build cgo

package direct

/*
#include <stdint.h>
#include <stdlib.h>

void edged_bind_rows(void *), edged_start_rows(void *), edged_fill_rows(void *, void *), edged_end_rows(void *);
void edged_take_values(void *, void *, void *);
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// The functions that Register adds. The first argument of each is a number from the registry.
const (
	rowsFunction = "edged_rows"
	takeFunction = "edged_take"
)

// assumedRows is what DuckDB plans for. Left to itself it assumes one, and joins by nested loops.
const assumedRows = 1 << 16

// table is what a call of rowsFunction stands for. Its columns are named c0, c1 and so on.
type table interface {
	columns() []layout
	scan() scan
}

// scan is one reading of a table.
type scan interface {
	// fill leaves the chunk empty at the end.
	fill(duckdb.DataChunk) error
	end()
}

// registry numbers the tables and scans, since C may hold no pointer of Go's. Unlike a
// cgo.Handle, a number that is stale is only an error.
var (
	registry sync.Map
	numbers  atomic.Int64
)

var errReleased = errors.New("they have been released")

func register(value any) int64 {
	number := numbers.Add(1)
	registry.Store(number, value)
	return number
}

func registered[T any](number int64) (T, bool) {
	value, _ := registry.Load(number)
	t, ok := value.(T)
	return t, ok
}

// boxed returns a number in memory that C is to free.
func boxed(number int64) unsafe.Pointer {
	box := C.malloc(C.sizeof_int64_t)
	*(*int64)(box) = number
	return box
}

func unboxed(box unsafe.Pointer) int64 { return *(*int64)(box) }

// Register adds this package's functions to the connection's instance, once.
func (c Conn) Register() error {
	number, anything := duckdb.CreateLogicalType(duckdb.TypeBigInt), duckdb.CreateLogicalType(duckdb.TypeAny)
	defer duckdb.DestroyLogicalType(&number)
	defer duckdb.DestroyLogicalType(&anything)

	rows := duckdb.CreateTableFunction()
	defer duckdb.DestroyTableFunction(&rows)
	duckdb.TableFunctionSetName(rows, rowsFunction)
	duckdb.TableFunctionAddParameter(rows, number)
	duckdb.TableFunctionSetBind(rows, C.edged_bind_rows)
	duckdb.TableFunctionSetInit(rows, C.edged_start_rows)
	duckdb.TableFunctionSetFunction(rows, C.edged_fill_rows)

	take := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&take)
	duckdb.ScalarFunctionSetName(take, takeFunction)
	duckdb.ScalarFunctionAddParameter(take, number)
	duckdb.ScalarFunctionSetVarargs(take, anything)
	duckdb.ScalarFunctionSetReturnType(take, number)
	duckdb.ScalarFunctionSetSpecialHandling(take)
	duckdb.ScalarFunctionSetVolatile(take)
	duckdb.ScalarFunctionSetFunction(take, C.edged_take_values)

	if duckdb.RegisterTableFunction(c.raw, rows) != duckdb.StateSuccess || duckdb.RegisterScalarFunction(c.raw, take) != duckdb.StateSuccess {
		return errors.New("DuckDB has refused the functions that carry rows")
	}
	return nil
}

//export edged_bind_rows
func edged_bind_rows(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	parameter := duckdb.BindGetParameter(info, 0)
	number := duckdb.GetInt64(parameter)
	duckdb.DestroyValue(&parameter)
	t, ok := registered[table](number)
	if !ok {
		duckdb.BindSetError(info, InputFailure+errReleased.Error())
		return
	}
	for i, l := range t.columns() {
		logical := l.logical()
		duckdb.BindAddResultColumn(info, fmt.Sprint("c", i), logical)
		duckdb.DestroyLogicalType(&logical)
	}
	duckdb.BindSetCardinality(info, assumedRows, false)
	duckdb.BindSetBindData(info, boxed(number), C.free)
}

//export edged_start_rows
func edged_start_rows(pointer unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: pointer}
	t, ok := registered[table](unboxed(duckdb.InitGetBindData(info)))
	if !ok {
		duckdb.InitSetError(info, InputFailure+errReleased.Error())
		return
	}
	duckdb.InitSetMaxThreads(info, 1)
	duckdb.InitSetInitData(info, boxed(register(t.scan())), C.edged_end_rows)
}

//export edged_fill_rows
func edged_fill_rows(pointer, chunk unsafe.Pointer) {
	info := duckdb.FunctionInfo{Ptr: pointer}
	s, _ := registered[scan](unboxed(duckdb.FunctionGetInitData(info)))
	if err := s.fill(duckdb.DataChunk{Ptr: chunk}); err != nil {
		duckdb.FunctionSetError(info, InputFailure+err.Error())
	}
}

//export edged_end_rows
func edged_end_rows(box unsafe.Pointer) {
	s, _ := registry.LoadAndDelete(unboxed(box))
	s.(scan).end()
	C.free(box)
}

//export edged_take_values
func edged_take_values(info, pointer, _ unsafe.Pointer) {
	chunk := duckdb.DataChunk{Ptr: pointer}
	s, ok := registered[*Statement](cells[int64](duckdb.DataChunkGetVector(chunk, 0), 1)[0])
	if !ok {
		duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, InputFailure+errReleased.Error())
		return
	}
	s.take(chunk)
}
