package partition_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/edged/edged/partition"
)

func ExampleChunks() {
	const text = "id,note\n1,\"two\nlines\"\n2,5\" pipe\n3,last"
	file := partition.File{Name: "notes.csv", Size: int64(len(text))}
	for u, err := range partition.Chunks(file, strings.NewReader(text), partition.Cut{CSV: true, Records: 2}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %q\n", u.Name, text[u.Header.Offset:][:u.Header.Length]+text[u.Body.Offset:][:u.Body.Length])
	}
	// Output:
	// notes.csv.000001 "id,note\n1,\"two\nlines\"\n2,5\" pipe\n"
	// notes.csv.000002 "id,note\n3,last"
}

func ExampleGrid() {
	units, err := partition.Grid([]partition.Axis{
		{Name: "rate", Values: []partition.Setting{{Value: "0.1"}, {Value: "0.2"}}},
		{Name: "model", Values: []partition.Setting{{Value: "a/b", Quoted: true}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, u := range units {
		fmt.Printf("%s %s", u.Name, u.Text())
	}
	// Output:
	// rate=0.1,model=a%2Fb {"rate":0.1,"model":"a/b"}
	// rate=0.2,model=a%2Fb {"rate":0.2,"model":"a/b"}
}
