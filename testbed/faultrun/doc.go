// Package faultrun has one long test and no API. Real daemons answer queries, run
// jobs and take events while a seeded schedule of faults strikes them, and all that
// they say is held to what the test works out for itself. See docs/testing.md.
package faultrun
