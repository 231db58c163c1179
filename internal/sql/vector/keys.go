package vector

// Keys encodes the rows of a batch as [Batch.AppendKey] does, a run at a time. To hash bytes that have only
// just been written stalls the processor, so that is much quicker than to encode each as it is needed.
type Keys struct {
	batch Batch
	// encoded has the rows from first on, and starts says where each starts and the last ends.
	encoded []byte
	starts  []int
	first   int
}

// Keys returns an encoder of its rows.
func (b Batch) Keys() Keys { return Keys{batch: b} }

// Of returns a row's key, which is good until the next call. Rows are best asked for in order.
func (k *Keys) Of(row int) []byte {
	i := row - k.first
	if i < 0 || i+1 >= len(k.starts) {
		k.encode(row)
		i = 0
	}
	return k.encoded[k.starts[i]:k.starts[i+1]:k.starts[i+1]]
}

func (k *Keys) encode(first int) {
	const runRows, runBytes = 64, 4 << 10
	encoded, starts := k.encoded[:0], k.starts[:0]
	starts = append(starts, 0)
	for row := first; row < min(first+runRows, k.batch.Rows) && len(encoded) < runBytes; row++ {
		encoded = k.batch.AppendKey(encoded, row)
		starts = append(starts, len(encoded))
	}
	k.encoded, k.starts, k.first = encoded, starts, first
}
