//go:build !linux

package harness

// Disk cannot hang on this system.
type Disk struct{}

// Hang does nothing.
func (*Disk) Hang() {}

// Recover does nothing.
func (*Disk) Recover() {}

func (*Disk) attach() (detach func(), err error) { return func() {}, nil }
