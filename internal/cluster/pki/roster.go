package pki

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
)

// Roster is what a member knows of all members: for each name, the certificate in
// force or its revocation. It never changes, so it is safe to share.
//
// Two rosters that have seen the same records are equal, in whatever order and
// however often they saw them. So no clock is needed, and no old record comes back.
type Roster struct {
	cluster PublicKey
	names   map[string]nameEntry
	digest  [sha256.Size]byte
}

// nameEntry is the best of the records for one name.
type nameEntry struct {
	// highest has the greatest peak. It is not current only after two holders of the
	// cluster key have disagreed, and then keeps the peak from falling.
	current, highest Certificate
	revocation       Revocation
}

func (e nameEntry) revoked() bool { return e.revocation.signed != nil }

func (e nameEntry) with(r Record) nameEntry {
	switch {
	case r.revocation.signed != nil && bytes.Compare(r.revocation.signed, e.revocation.signed) > 0:
		return nameEntry{revocation: r.revocation}
	case r.revocation.signed != nil || e.revoked():
		return e
	case e.current.signed == nil:
		return nameEntry{current: r.cert, highest: r.cert}
	}
	if precedence(r.cert, e.current) > 0 {
		e.current = r.cert
	}
	if cmp.Or(cmp.Compare(r.cert.Peak(), e.highest.Peak()), precedence(r.cert, e.highest)) > 0 {
		e.highest = r.cert
	}
	return e
}

// precedence orders the certificates of one name. The key comes before the serial,
// so that no number of changes brings back a key that has lost. Of two changes that
// were made unaware of each other, the stricter holds.
func precedence(a, b Certificate) int {
	return cmp.Or(
		cmp.Compare(a.body.Epoch, b.body.Epoch),
		bytes.Compare(a.body.Key[:], b.body.Key[:]),
		cmp.Compare(a.body.Serial, b.body.Serial),
		cmp.Compare(b.body.Level, a.body.Level),
		cmp.Compare(len(b.body.Tags), len(a.body.Tags)),
		bytes.Compare(a.signed, b.signed),
	)
}

// records has the one in force first.
func (e nameEntry) records() [][]byte {
	switch {
	case e.revoked():
		return [][]byte{e.revocation.signed}
	case e.current.signed == nil:
		return nil
	case e.current.Equal(e.highest):
		return [][]byte{e.current.signed}
	}
	return [][]byte{e.current.signed, e.highest.signed}
}

// NewRoster returns the roster of a member that knows only of itself.
func NewRoster(own Certificate) Roster { return Roster{cluster: own.cluster}.With(own.Record()) }

// Verify returns those of the records that the cluster key signed and the roster
// lacks. The error is that of the first which is bad, and keeps no good one out.
func (r Roster) Verify(data ...[]byte) (records []Record, first error) {
	for _, one := range without(data, r.Records()) {
		record, err := verifyRecord(r.cluster, one)
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		records = append(records, record)
	}
	return records, first
}

// With returns the roster that has also seen the records. It passes over new names
// beyond the limit.
func (r Roster) With(records ...Record) Roster {
	next := Roster{cluster: r.cluster, names: make(map[string]nameEntry, len(r.names)+1)}
	maps.Copy(next.names, r.names)
	for _, record := range records {
		if e, known := next.names[record.name()]; known || len(next.names) < maxHeldNames {
			next.names[record.name()] = e.with(record)
		}
	}
	next.digest = sha256.Sum256(bytes.Join(next.Records(), nil))
	return next
}

// Digest is equal for two rosters exactly when they are.
func (r Roster) Digest() [sha256.Size]byte { return r.digest }

// Records returns all that another member needs in order to know as much.
func (r Roster) Records() (records [][]byte) {
	for _, name := range slices.Sorted(maps.Keys(r.names)) {
		records = append(records, r.names[name].records()...)
	}
	return records
}

// RecordsOf returns the records of one name.
func (r Roster) RecordsOf(name string) [][]byte { return r.names[name].records() }

// RecordsBeyond returns the records that are not among theirs.
func (r Roster) RecordsBeyond(theirs [][]byte) [][]byte { return without(r.Records(), theirs) }

func without(records, others [][]byte) [][]byte {
	known := make(map[string]bool, len(others))
	for _, record := range others {
		known[string(record)] = true
	}
	return slices.DeleteFunc(slices.Clone(records), func(record []byte) bool { return known[string(record)] })
}

// Certificate returns the one in force for a name. A revoked name has none.
func (r Roster) Certificate(name string) (Certificate, bool) {
	e := r.names[name]
	e.current.body.Peak = e.highest.body.Peak
	return e.current, e.current.signed != nil
}

// Certificates returns those in force, of nodes and of users, sorted by name.
func (r Roster) Certificates() (certs []Certificate) {
	for _, name := range slices.Sorted(maps.Keys(r.names)) {
		if cert, ok := r.Certificate(name); ok {
			certs = append(certs, cert)
		}
	}
	return certs
}

// Revoked reports whether the named member was expelled.
func (r Roster) Revoked(name string) bool { return r.names[name].revoked() }

// Revocations returns them all, sorted by name.
func (r Roster) Revocations() (all []Revocation) {
	for _, name := range slices.Sorted(maps.Keys(r.names)) {
		if e := r.names[name]; e.revoked() {
			all = append(all, e.revocation)
		}
	}
	return all
}
