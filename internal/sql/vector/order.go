package vector

import (
	"cmp"
	"math/bits"
	"slices"
)

// Order lists the indexes of some numbers by their values. Those of equal ones keep their order.
func Order(keys []int64) []int32 {
	const (
		digitBits = 9
		// For fewer, to count digits takes longer than to compare.
		fewKeys = 256
	)
	order := All(len(keys))
	if len(keys) < fewKeys {
		slices.SortFunc(order, func(a, b int32) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), int(a-b)) })
		return order
	}
	// A radix sort, which takes few passes over times that are close to each other.
	least, sorted := slices.Min(keys), make([]int32, len(keys))
	for shift := range (bits.Len64(uint64(slices.Max(keys)-least)) + digitBits - 1) / digitBits {
		digit := func(key int64) uint64 { return uint64(key-least) >> (shift * digitBits) % (1 << digitBits) }
		var starts [1<<digitBits + 1]int32
		for _, key := range keys {
			starts[digit(key)+1]++
		}
		for i := 1; i < len(starts); i++ {
			starts[i] += starts[i-1]
		}
		for _, index := range order {
			next := &starts[digit(keys[index])]
			sorted[*next] = index
			*next++
		}
		order, sorted = sorted, order
	}
	return order
}
