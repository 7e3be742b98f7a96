package netio

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"
)

// visit runs work for each connection in a guest's turn.
func (f *faulty) visit(t *testing.T, work func(*Conn)) {
	t.Helper()
	eventually(t, "the loop has let a guest in", func() (hasRun bool) {
		f.loop.turnMu.Lock()
		f.forGuest = func() {
			hasRun = true
			for c := range f.loop.conns {
				work(c)
			}
		}
		f.loop.turnMu.Unlock()
		f.loop.Visit()
		return hasRun
	})
}

func TestWhatAGuestCannotWriteOrCloseIsLeftToTheLoop(t *testing.T) {
	for name, size := range map[string]int{"a reply": 100, "more than the kernel holds": 16 << 20} {
		t.Run(name, func(t *testing.T) {
			f, _ := startFaulty(t)
			client := dialRaw(t, f.address)
			expectEcho(t, client, 1)
			output := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{}).Read(output)
			f.visit(t, func(c *Conn) {
				b := c.Insertions().Append(append(c.Output(), output[:10]...), output[10:size-10])
				c.SetOutput(append(b, output[size-10:]...))
			})
			f.visit(t, func(c *Conn) {
				c.SetOutput(append(c.Output(), "last"...))
				c.Close(io.EOF)
			})
			if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, append(output, "last"...)) {
				t.Errorf("the client has read %d bytes that are not the %d sent, and then got %v", len(got), size+len("last"), err)
			}
		})
	}
}

func TestAGuestsAbortOrPanicEndsOnlyThatConnection(t *testing.T) {
	for name, end := range map[string]func(*Conn){
		"abort": func(c *Conn) { c.Abort(io.EOF) },
		"panic": func(c *Conn) { c.contain(func() { panic("a bug") }) },
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := startFaulty(t)
			client := dialRaw(t, f.address)
			expectEcho(t, client, 1)
			f.visit(t, func(c *Conn) {
				c.SetOutput(append(c.Output(), "half a frame"...))
				end(c)
			})
			if got, err := io.ReadAll(client); len(got) > 0 || !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("the client has read %q and then got %v, want only a reset", got, err)
			}
			expectEcho(t, dialRaw(t, f.address), 1)
		})
	}
}

func TestAGuestDoesNotWaitForATurnThatIsUnderWay(t *testing.T) {
	f, _ := startFaulty(t)
	expectEcho(t, dialRaw(t, f.address), 1)
	isAwakeAgain := false
	f.each(func(*Conn) {
		f.loop.Visit()
		isAwakeAgain = f.loop.wakePending.Load()
	})
	if !isAwakeAgain {
		t.Error("no later turn is due, so the guest's work would be left undone")
	}
}

func TestAConnectionStopsCountingBeforeItsLastReplyUnlessThatLingers(t *testing.T) {
	for size, want := range map[int]int{100: 0, 16 << 20: 1} {
		f, _ := startFaulty(t)
		client := dialRaw(t, f.address)
		expectEcho(t, client, 1)
		counted := -1
		f.visit(t, func(c *Conn) {
			c.SetOutput(make([]byte, size))
			c.Close(io.EOF)
			c.flush()
			counted = f.server.Connections()
		})
		if read, err := io.Copy(io.Discard, client); counted != want || read != int64(size) || err != nil {
			t.Errorf("%d connections counted after the write, want %d; the client read %d of %d bytes: %v", counted, want, read, size, err)
		}
		if left := f.server.Connections(); left != 0 {
			t.Errorf("%d connections count after the close", left)
		}
	}
}
