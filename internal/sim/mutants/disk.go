package mutants

// ofHungDisks returns the bugs by which one member's disk would stop the ensemble.
func ofHungDisks() []Mutant {
	return []Mutant{
		mutant("hung-leader", "a leader whose disk hangs keeps the lead", "internal/replication/zab/disk.go",
			"l.beginTransfer(now, Anyone, noLink)", "",
		),
	}
}
