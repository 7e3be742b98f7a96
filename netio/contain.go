package netio

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrPanic wraps a panic that Contain has recovered.
var ErrPanic = errors.New("panic")

// Contain runs work, and returns a panic in it as an error with its stack. It is for work on behalf of
// one connection, which must change nothing that others depend on. The caller closes that connection.
func Contain(work func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, reason, debug.Stack())
		}
	}()
	return work()
}

// contain runs work for c on its loop. A panic closes c, and the loop goes on.
func (c *Conn) contain(work func()) {
	err := Contain(func() error {
		work()
		return nil
	})
	if err != nil {
		c.fail(err)
	}
}

// fail closes c because of a server-side error, and logs that for the operator.
func (c *Conn) fail(cause error) {
	c.loop.server.faults.Error().Err(cause).Stringer("client", c.remote).Msg("connection failed")
	if c.loop.hasGuest {
		c.Abort(cause)
		return
	}
	c.finish(cause)
}
