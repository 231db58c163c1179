package selection_test

import (
	"fmt"
	"time"

	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
)

// A camera looks for help with frames of level 2.
func ExampleSelect() {
	cleared := func(name string) privacy.Member { return privacy.Member{Name: name, Level: 2} }
	needs := selection.Requirements{Label: privacy.Label{Level: 2}, MaxDelay: 50 * time.Millisecond, MinShare: 0.25}
	for _, v := range selection.Select(needs, []selection.Node{
		{Member: cleared("camera"), Local: true, Slots: 4, Speed: 100, Load: 1},
		{Member: cleared("desk"), Slots: 4, Speed: 150, RTT: 2 * time.Millisecond},
		{Member: cleared("attic"), Slots: 4, Speed: 150, Temperature: 85},
		{Member: cleared("barn"), Slots: 4, Speed: 100, RTT: 80 * time.Millisecond},
		{Member: cleared("gate"), Slots: 1, Speed: 40},
		{Member: cleared("pump"), Lacks: "has no command ocr"},
		{Member: privacy.Member{Name: "kiosk"}, Slots: 8, Speed: 400},
	}) {
		if v.Reason == "" {
			fmt.Printf("%s does %.0f%%\n", v.Node.Member.Name, 100*v.Gain)
		} else {
			fmt.Println(v.Node.Member.Name, v.Reason)
		}
	}
	// Output:
	// desk does 60%
	// attic does 30%
	// camera does 10%
	// barn has a round trip of 80ms, above 50ms
	// gate has 6.6% of the others' median capacity, below 25%
	// kiosk has level 0, below 2
	// pump has no command ocr
}
