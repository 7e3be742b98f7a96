package actors

import "github.com/troupe/troupe/internal/membership"

func (storage) SaveMembership(membership.Known) error { panic("reconfig is disabled") }

func (m *Member) observerMasterPort() int { return 0 }
