package netio

// Waking a loop's thread costs more than a few replies do. So another goroutine may take a turn in its place, as a guest.
// It may write to the sockets, but only the loop's own goroutine may take one off the poller.

// Visit takes a turn on the calling goroutine. If a turn is under way, it is Wake.
func (l *Loop) Visit() {
	if l.wakePending.Load() || !l.turnMu.TryLock() {
		l.Wake()
		return
	}
	defer l.turnMu.Unlock()
	if l.isStopped {
		return
	}
	l.hasGuest = true
	l.runTurn(func() {})
	l.hasGuest = false
}

// flushAsGuest writes what the socket takes at once, and leaves all else to the loop's own goroutine.
func (c *Conn) flushAsGuest() {
	isDone := c.polled != nil && c.writeAll() && c.cause == nil && !c.inputFull()
	if !isDone {
		c.loop.Post(c.scheduleFlush)
	}
}

// writeAll reports whether no output is left. The next write finds any error again.
func (c *Conn) writeAll() bool {
	written, isWhole, _ := c.writePolled()
	out := c.forSocket()
	if isWhole {
		c.loop.returnBuffer(*out)
		*out = nil
	} else {
		*out = append((*out)[:0], (*out)[written:]...)
	}
	return isWhole
}
