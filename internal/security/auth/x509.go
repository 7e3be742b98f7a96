package auth

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/troupe/troupe/internal/wire"
)

// ForCertificate returns the identities of a client whose certificate has been verified.
func ForCertificate(certificate *x509.Certificate, superUser string) []wire.Identity {
	subject, readable := Subject(certificate.RawSubject)
	if !readable {
		return nil
	}
	own := wire.Identity{Scheme: SchemeX509, ID: subject}
	if superUser != "" && subject == superUser {
		return []wire.Identity{{Scheme: SchemeSuper}, own}
	}
	return []wire.Identity{own}
}

// attributeSET is one relative distinguished name. encoding/asn1 reads a type whose name ends in SET as a set.
type attributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// Subject formats a DER name as Java's X500Principal.getName does. ACLs compare that text, and Go's own format
// orders, names and escapes attributes differently, which would lock clients out.
func Subject(der []byte) (text string, readable bool) {
	var name []attributeSET
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return "", false
	}
	var parts []string
	for _, set := range slices.Backward(name) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, formatAttribute(a.Type, a.Value))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), true
}

// keywords are the attribute names of RFC 2253. Any other type, e-mail included, is written as an OID and hex.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

var escapeSpecials = strings.NewReplacer(
	`,`, `\,`, `=`, `\=`, `+`, `\+`, `<`, `\<`, `>`, `\>`, `#`, `\#`, `;`, `\;`, `"`, `\"`, `\`, `\\`, "\x00", `\00`)

func formatAttribute(kind asn1.ObjectIdentifier, value asn1.RawValue) string {
	keyword, known := keywords[kind.String()]
	if !known {
		return kind.String() + "=#" + hex.EncodeToString(value.FullBytes)
	}
	text, isText := textOf(value)
	if !isText {
		return keyword + "=#" + hex.EncodeToString(value.FullBytes)
	}
	const blanks = " \r"
	text = escapeSpecials.Replace(text)
	rest := strings.TrimLeft(text, blanks)
	middle := strings.TrimRight(rest, blanks)
	escapeBlanks := strings.NewReplacer(" ", `\ `, "\r", "\\\r").Replace
	return keyword + "=" + escapeBlanks(text[:len(text)-len(rest)]) + middle + escapeBlanks(rest[len(middle):])
}

func textOf(value asn1.RawValue) (text string, isText bool) {
	var units []uint16
	switch value.Tag {
	case asn1.TagUTF8String:
		return string(value.Bytes), true
	case asn1.TagPrintableString, asn1.TagIA5String, asn1.TagT61String, asn1.TagGeneralString:
		for _, latin1 := range value.Bytes {
			units = append(units, uint16(latin1))
		}
	case asn1.TagBMPString:
		for rest := value.Bytes; len(rest) >= 2; rest = rest[2:] {
			units = append(units, binary.BigEndian.Uint16(rest))
		}
	default:
		return "", false
	}
	return string(utf16.Decode(units)), true
}

// x500Name is the grammar that Java reads, which mixes RFC 1779 and RFC 2253.
var x500Name = sync.OnceValue(func() *regexp.Regexp {
	const (
		keyword   = `CN|C|L|S|ST|O|OU|T|IP|STREET|DC|DNQUALIFIER|DNQ|SURNAME|GIVENNAME|INITIALS|GENERATION|EMAIL|EMAILADDRESS|UID|SERIALNUMBER`
		numbers   = `(OID\.)?(0*[01]\.0*[1-3]?\d|0*2\.\d+)(\.\d+)*`
		kind      = `[\x00- ]*(?i:` + keyword + `|` + numbers + `)[\x00- ]*`
		escape    = `\\[[:xdigit:]]{2}|\\[,=\n+<>#;\\"]`
		encoded   = `#([[:xdigit:]]{2}){2,}`
		quoted    = `"([^"\\]|` + escape + `)*"[ \n]*`
		plain     = `([^ \n#,+<>;"\\]|\\ |` + escape + `)([^,+<>;"\\]|\\ |` + escape + `)*`
		attribute = kind + `=[ \n]*(` + encoded + `|` + quoted + `|` + plain + `)?`
	)
	return regexp.MustCompile(`^(` + attribute + `([,;+]` + attribute + `)*)?$`)
})

func isX500Name(id string) bool { return x500Name().MatchString(id) }

var subjectText = regexp.MustCompile(`^(?s)(,|(CN|C|L|ST|STREET|O|OU|UID|DC|[\d.]+)=([^,\\]|\\.)*)+$`)

// IsSubject reports whether text has the form that Subject gives. Any other matches no client.
func IsSubject(text string) bool { return subjectText.MatchString(text) }
