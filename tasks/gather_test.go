package tasks

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/partition"
)

func TestGatheredChunksHaveOneHeader(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", shell("copy", "cat")+shell("count", "wc -l")+shell("score", `echo key,score; sed '1d; s/,.*/,9/'`)))
	const table = "\xef\xbb\xbfid,note\r\n1,a\r\n2,b\r\n3,c\r\n4,d\r\n"
	for _, test := range []struct {
		command string
		gather  *job.Stage
		want    string
	}{
		{"copy", nil, table},
		{"copy", &job.Stage{Command: "count"}, "5\n"},
		{"score", nil, "key,score\n1,9\n2,9\n3,9\n4,9\n"},
		{"count", nil, "3\n3\n"},
	} {
		spec := newJob(t, tree{"big.csv": table}, job.Stage{Command: test.command})
		spec.Cut, spec.Gather = &partition.Cut{CSV: true, Records: 2}, &job.Gather{File: "all", Stage: test.gather}
		c[0].do(spec)
		if got, err := os.ReadFile(filepath.Join(spec.Output, "all")); string(got) != test.want {
			t.Errorf("%s gathered %q, %v", test.command, got, err)
		}
	}

	// Whole files are a table if the gathered file's name says so.
	for name, want := range map[string]string{"all.csv": "id,n\n1,2\n3,4\n", "all.txt": "id,n\n1,2id,n\n3,4\n"} {
		spec := newJob(t, tree{"a": "id,n\n1,2", "b": "id,n\n3,4\n"}, job.Stage{Command: "copy"})
		spec.Gather = &job.Gather{File: name}
		c[0].do(spec)
		if got, err := os.ReadFile(filepath.Join(spec.Output, name)); string(got) != want {
			t.Errorf("%s has %q, %v", name, got, err)
		}
	}
}
