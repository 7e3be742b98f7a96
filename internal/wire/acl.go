package wire

import "unicode/utf8"

// Perms is a set of permissions.
type Perms int32

// The permissions.
const (
	PermRead Perms = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// Identity is somebody that a connection has shown itself to be, or that an ACL names.
type Identity struct{ Scheme, ID string }

// Anyone is the identity that every connection has.
func Anyone() Identity { return Identity{"world", "anyone"} }

// ACL is one entry of an access control list.
type ACL struct {
	Perms Perms
	Identity
}

// RawACLs is an access control list as it is encoded, count included. Most lists are only compared
// and copied, so they stay in this form.
type RawACLs []byte

// OpenACLs is the encoding of the list that gives anyone every permission.
const OpenACLs = "\x00\x00\x00\x01\x00\x00\x00\x1f\x00\x00\x00\x05world\x00\x00\x00\x06anyone"

// IsOpen reports whether r is OpenACLs.
func (r RawACLs) IsOpen() bool { return string(r) == OpenACLs }

// Decode returns the entries of a list that Decoder.ACLs or AppendACLs made. Null ids are empty.
func (r RawACLs) Decode() []ACL {
	d := NewDecoder(r)
	list := make([]ACL, max(d.Count(aclMinBytes), 0))
	for i := range list {
		list[i] = ACL{Perms(d.Int()), Identity{d.Text(), d.Text()}}
	}
	return list
}

const aclMinBytes = 12

// JavaGrowth returns how much longer the list can be in the files of a Java member. Java decodes each id and
// encodes it again, with 3 bytes for a byte that is not UTF-8 and 6 for a character beyond U+FFFF.
func (r RawACLs) JavaGrowth() (growth int) {
	if len(r) == 0 || r.IsOpen() {
		return 0
	}
	d := NewDecoder(r)
	for range d.Count(aclMinBytes) {
		d.Int()
		d.Buffer()
		for id := d.Buffer(); len(id) > 0; {
			char, width := utf8.DecodeRune(id)
			if char == utf8.RuneError && width == 1 || width == 4 {
				growth += 2
			}
			id = id[width:]
		}
	}
	return growth
}

// ACLs reads an access control list without copying it.
func (d *Decoder) ACLs() RawACLs {
	start := d.at
	if end := start + len(OpenACLs); end <= len(d.record) && string(d.record[start:end]) == OpenACLs {
		d.at = end
		return RawACLs(d.record[start:end])
	}
	for range d.Count(aclMinBytes) {
		d.Int()
		d.Buffer()
		d.Buffer()
	}
	if d.failed {
		return nil
	}
	return RawACLs(d.record[start:d.at])
}

// AppendACLs appends an access control list.
func AppendACLs(b []byte, list []ACL) []byte {
	b = AppendInt(b, len(list))
	for _, entry := range list {
		b = AppendString(AppendString(AppendInt(b, entry.Perms), entry.Scheme), entry.ID)
	}
	return b
}

// RawIdentities is a list of identities as it is encoded, count included. Nil is the null list.
type RawIdentities []byte

// EncodeIdentities returns the list in the form that travels with a forwarded request.
func EncodeIdentities(list []Identity) RawIdentities {
	b := AppendInt(nil, len(list))
	for _, id := range list {
		b = AppendString(AppendString(b, id.Scheme), id.ID)
	}
	return b
}

// Decode returns the identities of a list that EncodeIdentities or a packet reader made.
func (r RawIdentities) Decode() []Identity {
	d := NewDecoder(r)
	list := make([]Identity, max(d.Count(8), 0))
	for i := range list {
		list[i] = Identity{d.Text(), d.Text()}
	}
	return list
}
