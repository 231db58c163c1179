package ordered_test

import (
	"slices"
	"testing"

	"github.com/edged/edged/internal/query/internal/ordered"
)

func TestItemsKeepTheirFirstPlace(t *testing.T) {
	if got := ordered.Union([]int{3, 1, 3}, nil, []int{2, 1}); !slices.Equal(got, []int{3, 1, 2}) {
		t.Errorf("the union is %v", got)
	}
	if got := ordered.Add(ordered.Add([]int{3}, 1), 3); !slices.Equal(got, []int{3, 1}) {
		t.Errorf("the list is %v", got)
	}
}
