package membership

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheNumberOfMembersIsBounded(t *testing.T) {
	var text strings.Builder
	for id := range maxMembers {
		fmt.Fprintf(&text, "server.%d=host%d:1:2\n", id, id)
	}
	if _, err := Parse(text.String()); err != nil {
		t.Fatal(err)
	}
	if _, err := Parse(text.String() + "server.9999=last:1:2"); err == nil || !strings.Contains(err.Error(), "at most 512 members") {
		t.Errorf("one more member gives %v", err)
	}
}
