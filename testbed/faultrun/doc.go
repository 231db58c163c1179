// Package faultrun has one long test and no API. Real daemons answer queries, run
// jobs and take events while a seeded schedule of faults strikes them, and all that
// they say is held to what the test works out for itself. It needs root.
//
//	go test ./testbed/faultrun -run TestFaultRun -v -timeout 0 -artifacts -seed 1 -faults 200
//
// The seed decides the faults and the data, but not how they interleave with the work.
// Every tenth fault is held: no work starts and nothing is healed until the work in
// flight has ended, so whatever merely waits for a heal counts as hung.
//
// What must hold:
//
//   - An answer is right, and a partial one names what it lacks. A node below a label is
//     refused, and no audit log shows it being sent anything.
//   - A command that fails gives a cause, a remedy and the right exit code.
//   - A job's output that has its name is right, and stays. The job ends with all of
//     them, after as many resumes as it takes.
//   - An acknowledged event is stored once, a refused one never, and an uncertain one at
//     most once. Each result of a standing query is in its stream once, as its last
//     revision has it, and under --final there is no revision.
//   - At each hold no worker keeps a slot, a process or a scratch file, and a query is
//     answered if a copy of each shard is sure to be in reach.
//   - After the last heal every node answers every query and runs a job, and no daemon
//     has ended or panicked by itself.
//   - Each kind of fault took effect, and enough work came through for the run to count.
package faultrun
