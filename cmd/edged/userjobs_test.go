package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func analyst() spec {
	s := submitter()
	s.name, s.level, s.config = "ana", 1, ""
	return s
}

func TestAUserDirectsAJob(t *testing.T) {
	t.Parallel()
	c := startCluster(t, spec{name: "low", config: upperUntil}, spec{name: "able", level: 1, config: upperUntil})
	low, able := c[0], c[1]
	ana := low.admitUser(analyst())
	type choice struct{ Node, Verdict, Reason string }
	got := rows[choice](ana.doTask("run", append(upperJob, "--dry-run", "--format", "json")...))
	if fmt.Sprint(got) != "[{able chosen is suitable} {low rejected has level 0, below 1}]" {
		t.Errorf("the dry run gives %v", got)
	}
	ana.doTask("run", append(upperJob, "--detach")...).fails(2, "runs no daemon", "background")
	ana.doTask("run", append(upperJob, "--level", "2")...).fails(2, "above ana's 1")
	ana.doTask("run", "--command", "ocr", "--input", "in", "--output", "out").fails(4, "able has no command ocr")

	cli := ana.task("run", append(upperJob, "--node", "low")...).start()
	eventually(t, "half is done", func() bool { return ana.lastJob().Done == 5 && strings.Contains(able.read("ran"), "u5") })
	id := ana.lastJob().ID
	if got := ana.lastJob(); got.State != "running" {
		t.Errorf("another command sees %+v", got)
	}
	ana.doTask("resume", id).fails(2, "is running in another command")
	ana.doTask("cancel", id).fails(2, "is running in another command", "Ctrl-C")
	cli.signal(os.Interrupt).wait().fails(1, "edged task resume "+id)
	eventually(t, "the worker holds nothing", func() bool { return able.status().Jobs == 0 })

	cli = ana.task("resume").start()
	cli.awaitLog("is running")
	cli.kill()
	if got := ana.lastJob(); got != (jobListed{id, "interrupted", 10, 5}) {
		t.Errorf("after a kill it is %+v", got)
	}
	able.write("go", "")
	ana.doTask("resume").says("10 of 10 units (5 from before)")
	ana.wantOutputs()
	if sent := ana.run("audit", "--format", "csv").ok(); !strings.Contains(sent, ",able,ana,1,") || strings.Contains(sent, ",low,") || low.read("ran") != "" {
		t.Errorf("ana sent\n%s\nand low ran %q", sent, low.read("ran"))
	}
	ana.wantPrivateState()
}

func TestAUsersJobsRunSideBySide(t *testing.T) {
	t.Parallel()
	const jobs = 4
	config := fmt.Sprintf("offload.slots = %d\ncommands.upper.run = ['sh', '-c', 'until [ -e go ]; do sleep 0.02; done; tr a-z A-Z']", jobs)
	hub := startCluster(t, spec{name: "hub", level: 1, config: config})[0]
	ana := hub.admitUser(analyst())
	// Too large to travel with a lease, so the worker calls back for each.
	text := func(job, unit int) string { return strings.Repeat(fmt.Sprintf("job %d unit %d\n", job, unit), 10_000) }
	var running []*process
	for job := range jobs {
		for unit := range 8 {
			ana.write(fmt.Sprintf("in%d/u%d", job, unit), text(job, unit))
		}
		running = append(running, ana.task("run", "--command", "upper", "--input", fmt.Sprint("in", job), "--output", fmt.Sprint("out", job)).start())
	}
	eventually(t, "all are under way", func() bool { return hub.status().Jobs == jobs })
	hub.write("go", "")
	for job, p := range running {
		if done := p.wait(); !strings.Contains(done.ok(), "hub") || strings.Contains(done.stderr, "warning") {
			t.Errorf("job %d said %s", job, done.stderr)
		}
		for unit := range 8 {
			if got := ana.read(fmt.Sprintf("out%d/u%d.out", job, unit)); got != strings.ToUpper(text(job, unit)) {
				t.Errorf("output %d of job %d is %.20q", unit, job, got)
			}
		}
	}
	if listed := rows[jobListed](ana.doTask("list", "--format", "json")); len(listed) != jobs {
		t.Errorf("the jobs are %+v", listed)
	}
}

func TestAUsersJobEndsWithItsRights(t *testing.T) {
	t.Parallel()
	for want, change := range map[string][]string{"ana lost a level or a tag": {"member set", "--level", "0"}, "ana was revoked": {"member revoke"}} {
		t.Run(change[0], func(t *testing.T) {
			t.Parallel()
			hub := startCluster(t, spec{name: "hub", level: 1, config: upperUntil})[0]
			ana := hub.admitUser(analyst())
			cli := ana.task("run", upperJob...).start()
			eventually(t, "the worker is held up", func() bool { return strings.Contains(hub.read("ran"), "u5") })
			hub.run(change[0], append(change[1:], "ana")...).ok()
			ended := cli.wait()
			ended.says(want)
			if ended.code != 3 {
				t.Errorf("it exited %d", ended.code)
			}
			eventually(t, "the worker holds nothing", func() bool { return hub.status().Jobs == 0 })
			ana.doTask("cancel", ana.lastJob().ID).says("is cancelled")
		})
	}
}
