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
	names   map[string]standing
	digest  [sha256.Size]byte
}

// standing is the best of the records for one name.
type standing struct {
	// highest has the greatest peak. It is not current only after two holders of the
	// cluster key have disagreed, and then keeps the peak from falling.
	current, highest Certificate
	revocation       Revocation
}

func (s standing) revoked() bool { return s.revocation.signed != nil }

func (s standing) with(r Record) standing {
	switch {
	case r.revocation.signed != nil && bytes.Compare(r.revocation.signed, s.revocation.signed) > 0:
		return standing{revocation: r.revocation}
	case r.revocation.signed != nil || s.revoked():
		return s
	case s.current.signed == nil:
		return standing{current: r.cert, highest: r.cert}
	}
	if precedence(r.cert, s.current) > 0 {
		s.current = r.cert
	}
	if cmp.Or(cmp.Compare(r.cert.Peak(), s.highest.Peak()), precedence(r.cert, s.highest)) > 0 {
		s.highest = r.cert
	}
	return s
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
func (s standing) records() [][]byte {
	switch {
	case s.revoked():
		return [][]byte{s.revocation.signed}
	case s.current.signed == nil:
		return nil
	case s.current.Equal(s.highest):
		return [][]byte{s.current.signed}
	}
	return [][]byte{s.current.signed, s.highest.signed}
}

// NewRoster returns the roster of a member that knows only of itself.
func NewRoster(own Certificate) Roster { return Roster{cluster: own.cluster}.With(own.Record()) }

// Verify returns those of the records that the cluster key signed and the roster
// lacks. The error is that of the first which is bad, and keeps no good one out.
func (r Roster) Verify(data ...[]byte) (records []Record, first error) {
	for _, one := range without(data, r.Records()) {
		if record, err := verifyRecord(r.cluster, one); err == nil {
			records = append(records, record)
		} else if first == nil {
			first = err
		}
	}
	return records, first
}

// With returns the roster that has also seen the records. It passes over new names
// beyond the limit.
func (r Roster) With(records ...Record) Roster {
	next := Roster{cluster: r.cluster, names: make(map[string]standing, len(r.names)+1)}
	maps.Copy(next.names, r.names)
	for _, record := range records {
		if s, known := next.names[record.name()]; known || len(next.names) < maxHeldNames {
			next.names[record.name()] = s.with(record)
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
	s := r.names[name]
	s.current.body.Peak = s.highest.body.Peak
	return s.current, s.current.signed != nil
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
		if s := r.names[name]; s.revoked() {
			all = append(all, s.revocation)
		}
	}
	return all
}
