package mutants

// scrubbing has the bugs that would let damage wait for a restart, or let a repair do harm.
func scrubbing() []Mutant {
	const store = "internal/storage/store/"
	return []Mutant{
		mutant("scrub-cache", "files are verified in the page cache", store+"medium.go",
			"m.OpenUncached(path)", "m.FS.OpenToRead(path)",
		),
		mutant("scrub-header", "only the header of a segment is verified", "wal/verify.go",
			"previous End, err error) {\n\tr, err := d.openSegment(end.Sequence)\n\tif err != nil {\n\t\treturn End{}, err\n\t}",
			"previous End, err error) {\nr, err := d.openSegment(end.Sequence)\nif err != nil { return End{}, err }\nend.Offset = r.Offset()",
		),
		mutant("scrub-tail", "a repair drops a damaged segment whose last transactions are in no snapshot", store+"repair.go",
			"view.Zxid() >= r.cut.Base", "true",
		),
		mutant("scrub-purge", "a file that was purged during a pass is taken for lost", store+"scrub.go",
			"isKnown || s.isObsolete(found)", "isKnown",
		),
	}
}
