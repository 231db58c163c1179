package state

// Hint is a file that a node can do without, so one that cannot be read counts as none.
type Hint[T any] struct{ File[T] }

// Load returns the value, or zero.
func (h Hint[T]) Load() T {
	value, _ := h.File.Load()
	return value
}

// PortFile holds the port that the node took last time, where its config leaves that open.
func (f Folder) PortFile() Hint[uint16] { return Hint[uint16]{fileOf[uint16](f, portFile)} }

// CheckedFile notes the labels and rules that have suited their tables' files, so that a
// column renamed later stops its shard and not the node. Without it they are checked again.
func (f Folder) CheckedFile() Hint[[]string] { return Hint[[]string]{fileOf[[]string](f, checkedFile)} }
