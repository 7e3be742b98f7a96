package harness

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Disk can make a member's fsyncs hang, without root. A seccomp filter has the kernel ask us before each one.
type Disk struct {
	// gate is locked while the disk hangs.
	gate  sync.Mutex
	hangs bool
}

// Hang holds back each fsync and fdatasync that begins from now on.
func (d *Disk) Hang() {
	if !d.hangs {
		d.hangs = true
		d.gate.Lock()
	}
}

// Recover lets them go on.
func (d *Disk) Recover() {
	if d.hangs {
		d.hangs = false
		d.gate.Unlock()
	}
}

// attach puts the filter on the calling thread for good, and so on the children that it starts. Detach is for when
// those have ended.
func (d *Disk) attach() (detach func(), err error) {
	const load, jumpIfEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load}, // The number of the system call.
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil, fmt.Errorf("a seccomp listener needs Linux 5.5: %w", errno)
	}
	ended := make(chan struct{})
	go d.supervise(int(listener), ended)
	return func() { close(ended) }, nil
}

// The kernel's seccomp_notif and seccomp_notif_resp.
type (
	seccompQuestion struct {
		id uint64
		_  [72]byte
	}
	seccompAnswer struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

func (d *Disk) supervise(listener int, ended <-chan struct{}) {
	const pollMillis = 100
	defer unix.Close(listener)
	for {
		select {
		case <-ended:
			return
		default:
		}
		polled := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(polled, pollMillis); errors.Is(err, unix.EINTR) || polled[0].Revents&unix.POLLIN == 0 {
			continue
		}
		// Both calls fail if a signal has interrupted the member's call. It then makes that again.
		var question seccompQuestion
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&question))); errno != 0 {
			continue
		}
		goOn := seccompAnswer{id: question.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		d.gate.Lock()
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&goOn)))
		d.gate.Unlock()
	}
}
