package configs

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/troupe/troupe/internal/memory"
)

const (
	memoryLimitKey       = "memoryLimit"
	clientMemoryLimitKey = "clientMemoryLimit"

	// minClientBudget has room for a few requests and replies of the default jute.maxbuffer.
	minClientBudget = 8 * memory.MiB
	// maxDefaultClientBudget is ample for clients that keep up. More would only hold longer queues.
	maxDefaultClientBudget = 128 * memory.MiB
	// minMemoryLimit is what an idle server and the least budget need, with room for the garbage collector.
	minMemoryLimit = 64 * memory.MiB
)

// ClientBudgetBytes returns the member's one budget for requests, replies, events and old views. It depends
// only on c: the cgroup's limit counts once Start has put it in MemoryLimit.
func (c Config) ClientBudgetBytes() int {
	switch {
	case c.ClientMemoryLimit != 0:
		return int(min(c.ClientMemoryLimit, math.MaxInt))
	case c.MemoryLimit != 0:
		return int(min(max(c.MemoryLimit/4, minClientBudget), maxDefaultClientBudget))
	}
	return int(maxDefaultClientBudget)
}

func (r *reader) readMemory(c *Config) {
	r.size(r.property(memoryLimitKey), &c.MemoryLimit)
	r.size(r.property(clientMemoryLimitKey), &c.ClientMemoryLimit)
}

func (r *reader) size(s *setting, into *memory.Size) {
	if s == nil {
		return
	}
	size, err := memory.ParseSize(s.value())
	if err != nil {
		r.fail(s, "%v", err)
	}
	*into = size
}

func (c Config) validateMemory() error {
	err := cmp.Or(
		checkSize(memoryLimitKey, c.MemoryLimit, minMemoryLimit),
		checkSize(clientMemoryLimitKey, c.ClientMemoryLimit, minClientBudget),
	)
	if err == nil && c.MemoryLimit != 0 && c.ClientMemoryLimit >= c.MemoryLimit {
		return keyErrorf(clientMemoryLimitKey, "%v leaves nothing of %s, %v, for the tree; lower the one or raise the other",
			c.ClientMemoryLimit, memoryLimitKey, c.MemoryLimit)
	}
	return err
}

func checkSize(key string, size, least memory.Size) error {
	if size != 0 && size < least {
		return keyErrorf(key, "%v is too small; use %v or more, or 0 for the default", size, least)
	}
	return nil
}

// Memory is the memory settings in effect on this machine.
type Memory struct {
	Limit        memory.Limit
	ClientBudget memory.Size
}

// MemoryInEffect fills in the defaults of c's memory settings, for which it reads the process's cgroup.
func MemoryInEffect(c Config) Memory { return memoryUnder(os.DirFS("/"), c) }

func memoryUnder(root fs.FS, c Config) Memory {
	limit := memory.Limit{Size: c.MemoryLimit, Source: memoryLimitKey}
	if limit.Size == 0 {
		limit = memory.CgroupLimit(root)
	}
	c.MemoryLimit = limit.Size
	return Memory{limit, memory.Size(c.ClientBudgetBytes())}
}

// String is for the log and for troupe check.
func (m Memory) String() string {
	if m.Limit.Size == 0 {
		return fmt.Sprintf("memory has no limit, and the budget for clients is %v", m.ClientBudget)
	}
	return fmt.Sprintf("memory is limited to %v by %s, and the budget for clients is %v", m.Limit.Size, m.Limit.Source, m.ClientBudget)
}

// Warnings tells of a cgroup that is too small for the settings. That does not stop the start, as the same value
// in memoryLimit would: a member should come back up after its container has been resized.
func (m Memory) Warnings() []string {
	switch limit := m.Limit; {
	case limit.Size == 0:
	case limit.Size < minMemoryLimit:
		return []string{fmt.Sprintf("%s: %v is too little, and the server may be killed; allow it %v or more", limit.Source, limit.Size, minMemoryLimit)}
	case m.ClientBudget >= limit.Size:
		return []string{fmt.Sprintf("%s: %v leaves nothing of the %v in %s for the tree; lower the one or raise the other",
			clientMemoryLimitKey, m.ClientBudget, limit.Size, limit.Source)}
	}
	return nil
}
