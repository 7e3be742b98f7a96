package ensemble

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// A large value shares its memory between the request, the links, the history and the tree, and small ones travel beside it.
func TestValuesOfAllSizesReachEveryMemberWhole(t *testing.T) {
	t.Parallel()
	const each = 120
	e := harness.StartThree(t, harness.Options{})
	path := func(member, i int) string { return fmt.Sprintf("/%d-%d", member, i) }
	value := func(member, i int) string {
		random := rand.New(rand.NewPCG(uint64(member), uint64(i)))
		size := []int{100, 600, 32<<10 - 100, 64<<10 - 100, 200 << 10, 300 << 10}[random.IntN(6)] + random.IntN(200)
		word := fmt.Sprint(random.Uint64())
		return strings.Repeat(word, 1+size/len(word))[:size]
	}
	var writers []*raw.Conn
	for member, m := range e.Members {
		c := raw.Open(t, m.Address, raw.Lasting())
		c.Stream(each, func(i int) raw.Request { return raw.Create(path(member, i), value(member, i), raw.Plain) })
		writers = append(writers, c)
	}
	for _, c := range writers {
		for range each {
			if reply := c.NextReply(); reply.Code != raw.OK {
				t.Fatalf("a create got the code %v", reply.Code)
			}
		}
	}
	for _, source := range []string{"memory", "log"} {
		for _, m := range e.Members {
			c := raw.Open(t, m.Address, raw.Lasting())
			c.Must(raw.OnPath(raw.OpSync, "/"))
			// All at once, so that the socket fills up in the middle of a value.
			c.Stream(each*len(e.Members), func(n int) raw.Request { return raw.Look(raw.OpGetData, path(n/each, n%each)) })
			for n := range each * len(e.Members) {
				if c.NextReply().Text != value(n/each, n%each) {
					t.Fatalf("%v has another value for %s in its %s", m, path(n/each, n%each), source)
				}
			}
		}
		e.KillAll()
		e.StartAll()
	}
}
