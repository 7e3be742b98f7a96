package mutants

// ofEndings returns the bugs in troupe clients expire.
func ofEndings() []Mutant {
	return []Mutant{
		mutant("expire-unasked", "the operator's expiry does not wait for the other members to close the connection", "internal/replication/zab/endings.go",
			"now.Elapsed > giveUpAt || !x.core.mayBeConnected(now, e)", "now.Elapsed > giveUpAt || true",
		),
	}
}
