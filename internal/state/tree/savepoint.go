package tree

import "slices"

// savepoint lets a multi that fails be undone. Beginning a generation would do that too, but then every multi would copy all
// the pages on its way. So the records that it replaces are noted instead, until they are many.
type savepoint struct {
	// before has the tables and the sums. Its pages are valid only if the savepoint has been settled at once.
	before View
	// isNoting says that replaced records are being noted. Once that has ended, settled has the nodes of that moment.
	isNoting bool
	settled  index
	notes    []replacedRecord
	bytes    []byte
}

// replacedRecord is a key and then its value in savepoint.bytes. An empty value means that the key was absent.
type replacedRecord struct{ keyAt, valueAt, end int }

// maxNotedBytes is about what a generation costs in copies of pages.
const maxNotedBytes = 16 << 10

// beginSavepoint returns the present state, whose nodes may be read only if that is asked for.
func (d *Draft) beginSavepoint(readsNodes bool) *View {
	s := &d.savepoint
	d.shareTables()
	s.before = d.View
	s.isNoting, s.notes, s.bytes = true, s.notes[:0], s.bytes[:0]
	if readsNodes {
		d.settleSavepoint()
	}
	return &s.before
}

// shareTables has each table copied at its next change.
func (d *Draft) shareTables() {
	d.largeData.share()
	d.sessions.share()
	d.owned.share()
	d.quotas.share()
	d.acls.share()
	d.aclIDs.share()
}

func (d *Draft) settleSavepoint() {
	d.savepoint.isNoting, d.savepoint.settled = false, d.nodes
	d.gen++
}

// noteReplaced comes before the change of a record.
func (d *Draft) noteReplaced(p *place) {
	s := &d.savepoint
	if len(s.bytes) > maxNotedBytes {
		d.settleSavepoint()
		return
	}
	var value []byte
	if p.exists() {
		value = d.nodes.at(&p.route)
	}
	keyAt := len(s.bytes)
	s.bytes = append(append(s.bytes, p.key...), value...)
	s.notes = append(s.notes, replacedRecord{keyAt, keyAt + len(p.key), len(s.bytes)})
}

// endSavepoint keeps the changes.
func (d *Draft) endSavepoint() {
	s := &d.savepoint
	s.before, s.settled, s.isNoting = View{}, index{}, false
}

// rollBack ends the savepoint, and undoes the changes.
func (d *Draft) rollBack() {
	s := &d.savepoint
	nodes := s.settled
	if s.isNoting {
		nodes = d.nodes
	}
	var r route
	for _, note := range slices.Backward(s.notes) {
		key, value := s.bytes[note.keyAt:note.valueAt], s.bytes[note.valueAt:note.end]
		if len(value) == 0 {
			value = nil
		}
		nodes.find(key, &r)
		nodes.put(d.gen, &r, key, value)
	}
	s.before.gen, s.before.nodes = d.gen, nodes
	d.View = s.before
	d.places.forgetRoutes()
	d.places.forgetNodes()
	d.endSavepoint()
}
