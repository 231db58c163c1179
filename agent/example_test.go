//go:build cgo

package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/privacy"
)

// A clinic and a lab run in one process. The clinic joins its patients to the lab's
// results, and the lab, which is a level lower, is refused the same query.
func Example() {
	ctx, quiet := context.Background(), slog.New(slog.DiscardHandler)
	root, err := os.MkdirTemp("", "edged")
	check(err)
	defer os.RemoveAll(root)

	dir := folder(root, "patients", "patient,ward\n1,north\n2,north\n3,south\n")
	check(agent.Init(dir, privacy.Member{Name: "clinic", Level: 1}))
	clinic, err := agent.Start(ctx, dir, agent.Options{Log: quiet})
	check(err)
	defer clinic.Close()

	token, err := clinic.Invite(privacy.Member{Name: "lab"}, 0)
	check(err)
	dir = folder(root, "results", "patient,glucose\n1,5.0\n2,6.0\n3,7.5\n")
	lab, err := agent.Start(ctx, dir, agent.Options{Log: quiet, JoinToken: token})
	check(err)
	defer lab.Close()

	const query = "SELECT ward, avg(glucose) FROM patients JOIN results USING (patient) GROUP BY ward ORDER BY ward"
	answer, err := clinic.Query(ctx, query)
	check(err)
	defer answer.Close()
	for row, err := range answer.Rows() {
		check(err)
		fmt.Println(row[0].String, row[1].String)
	}

	_, err = lab.Query(ctx, query)
	fmt.Println("the lab is refused:", errors.Is(err, agent.ErrRefused))
	// Output:
	// north 5.5
	// south 7.5
	// the lab is refused: true
}

// A program that reads a sensor feeds its own node's stream.
func ExampleNode_Publish() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "edged")
	check(err)
	defer os.RemoveAll(dir)
	configure(dir, "streams.air.schema = { pm25 = 'DOUBLE' }")
	check(agent.Init(dir, privacy.Member{Name: "roof"}))
	node, err := agent.Start(ctx, dir, agent.Options{Log: slog.New(slog.DiscardHandler)})
	check(err)
	defer node.Close()

	stored, err := node.Publish(ctx, "air", strings.NewReader(`{"pm25": 12}`+"\n"+`{"pm25": 14}`))
	check(err)
	fmt.Println(stored, "events are on disk")
	// Output: 2 events are on disk
}

// folder makes the folder of a node that has one table.
func folder(root, table, csv string) string {
	dir := filepath.Join(root, table)
	check(os.Mkdir(dir, 0o700))
	check(os.WriteFile(filepath.Join(dir, "data.csv"), []byte(csv), 0o600))
	configure(dir, "tables."+table+".path = 'data.csv'")
	return dir
}

// configure keeps the node on loopback. On a real board, leave out the first two keys.
func configure(dir, rest string) {
	check(os.WriteFile(filepath.Join(dir, "edged.toml"), []byte("listen = '127.0.0.1:0'\nmdns = false\n"+rest), 0o600))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
