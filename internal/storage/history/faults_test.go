package history_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/history"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
)

func (m *member) damageRetainedSnapshots(prefix string) {
	snapshots := m.files(prefix + "snapshot.")
	for _, path := range snapshots[len(snapshots)-3:] {
		m.damage(path, 120)
	}
}

func (m *member) dropAllHistory() {
	for i := 0; m.store.DropHistory(syscall.ENOSPC); i++ {
		if i == 100 {
			m.t.Fatal("there is always more history to drop")
		}
	}
}

// noRoomToRename is a disk that is full by the time that a start has loaded a snapshot.
type noRoomToRename struct{ vfs.FS }

func (noRoomToRename) Rename(string, string) error { return syscall.ENOSPC }

func TestTheOnlyIntactSnapshotIsNeverDropped(t *testing.T) {
	failToStart := func(m *member) {
		if _, _, err := store.Open(m.options); !vfs.IsFull(err) {
			m.t.Fatalf("a start on a full disk: %v", err)
		}
	}
	for name, press := range map[string]func(m *member){
		"a start that finds no room at once": func(m *member) {
			m.disk = m.disk.Kill().FillAt(0)
			m.options.FS = staysFull{roomByRemoving{m.disk}}
			failToStart(m)
			m.disk.MakeRoom()
		},
		"a start that has loaded it": func(m *member) {
			m.disk = m.disk.Kill()
			m.options.FS = noRoomToRename{m.disk}
			failToStart(m)
		},
		"a write that finds no room": (*member).dropAllHistory,
		"expiry": func(m *member) {
			m.now += wire.Millis(3 * time.Hour.Milliseconds())
			m.tick()
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMember(t, 10, keeping(time.Hour, 0))
			m.work(30)
			m.damageRetainedSnapshots("")
			press(m)
			if count := len(m.files("snapshot.")); count != 4 {
				t.Errorf("%d snapshots are left", count)
			}
			m.disk = m.disk.Kill()
			if end := m.open(); end != m.head().view.Zxid() {
				t.Errorf("a start recovers up to %v of %v", end, m.head().view.Zxid())
			}
		})
	}
}

type staysFull struct{ roomByRemoving }

func (s staysFull) Remove(path string) error { return s.Disk.Remove(path) }

func TestTimesAreFoundAroundDamage(t *testing.T) {
	for name, pick := range map[string]func(count int) int{
		"the first segment":          func(int) int { return 0 },
		"the middle one":             func(count int) int { return count / 2 },
		"the second-to-last segment": func(count int) int { return count - 2 },
	} {
		for _, offset := range []int64{150, 900} {
			t.Run(fmt.Sprint(name, " at ", offset), func(t *testing.T) {
				m := newMember(t, 11, keeping(time.Hour, 0))
				m.work(20)
				asideStates := m.states[1:m.committed]
				segments := m.files("log.")
				m.damage(segments[pick(len(segments))], offset)
				m.heal()
				m.work(3)
				if found := m.checkTimesAmong(m.openHistory(true), asideStates); found < len(asideStates)*3/4 {
					t.Errorf("the times of only %d of %d transactions are found", found, len(asideStates))
				}
			})
		}
	}
}

// checkTimesAmong returns how many of the states' times lead to a zxid. That must be the right one.
func (m *member) checkTimesAmong(h *history.History, states []state) (found int) {
	for _, s := range states {
		at := history.AtTime(time.UnixMilli(int64(s.txn.Time())))
		later := slices.IndexFunc(m.states[1:], func(other state) bool { return other.txn.Time() > s.txn.Time() })
		want := m.states[later].view.Zxid()
		got, err := h.Zxid(m.t.Context(), at)
		if errors.Is(err, history.ErrOutOfReach) {
			continue
		}
		if err != nil || got != want {
			m.t.Fatalf("%v is at %v, error %v; want %v", at, got, err, want)
		}
		found++
	}
	return found
}

func TestATimePastTheEndNamesAStateOnlyIfNobodyCanHaveMore(t *testing.T) {
	m := newMember(t, 12, keeping(time.Hour, 0))
	m.work(3)
	later := history.AtTime(time.UnixMilli(int64(m.now)).Add(time.Minute))
	stale := m.openHistory(false)
	if _, err := stale.Tree(t.Context(), later); !errors.Is(err, history.ErrOutOfReach) || !stale.Reach().MayEndBefore(later) {
		t.Errorf("a stopped member: %v", err)
	}
	count := 0
	check(t, stale.Changes(t.Context(), history.Query{Path: "/", Depth: history.Subtree, Until: later}, func(history.Change) error {
		count++
		return nil
	}))
	if all, err := listAll(t, stale, nil); err != nil || count == 0 || count != len(all) {
		t.Errorf("%d of %d changes are listed, error %v", count, len(all), err)
	}

	_, err := m.openHistory(true).Tree(t.Context(), later)
	check(t, err)
	check(t, m.store.SaveRecord(identity.Record{Alone: true}))
	_, err = m.openHistory(false).Tree(t.Context(), later)
	check(t, err)
}

func TestTheHistoryOfADamagedSetIsGivenUp(t *testing.T) {
	for name, harm := range map[string]func(m *member, segments []string){
		"the last header": func(m *member, segments []string) { m.damage(segments[len(segments)-1], 30) },
		"the log after the newest snapshot": func(m *member, segments []string) {
			check(t, m.disk.Remove(segments[len(segments)-2]))
		},
	} {
		m := newMember(t, 13, keeping(time.Hour, 0))
		m.work(60)
		for range 30 {
			m.append()
			check(t, m.store.Sync())
		}
		m.heal()
		segments := m.files("aside.1.log.")
		harm(m, segments)
		before := m.usedBytes("aside.")
		m.dropAllHistory()
		left := m.files("aside.1.log.")
		if m.usedBytes("aside.") > before/3 || len(m.files("aside.1.snapshot.")) != 3 || !slices.Contains(left, segments[len(segments)-4]) {
			t.Errorf("%s: of %d bytes aside %d are left: %v", name, before, m.usedBytes("aside."), m.files("aside."))
		}
	}
}

func TestAReaderCannotFillTheDiskOfAMemberWithoutHistory(t *testing.T) {
	m := newMember(t, 14, keeping(0, 0))
	release := m.store.HoldFiles()
	m.work(10)
	if !m.store.DropHistory(syscall.EDQUOT) || len(m.files("snapshot.")) != 3 || m.store.DropHistory(syscall.EDQUOT) {
		t.Errorf("a full quota leaves %v", m.files("snapshot."))
	}
	m.work(10)
	held := m.usedBytes("log.")
	release()
	if len(m.files("snapshot.")) != 3 || m.usedBytes("log.") > held/2 {
		t.Errorf("the end of the hold leaves %v", m.files(""))
	}
	m.restart()
	m.checkTrees(m.openHistory(true))
}

func TestAClockThatIsAheadAtAStartExpiresNothingAtOnce(t *testing.T) {
	m := newMember(t, 15, keeping(time.Hour, 0))
	m.work(30)
	check(t, m.store.Close())
	m.now += wire.Millis(48 * time.Hour.Milliseconds())
	m.open()
	m.work(10) // The new transactions have the wrong time too.
	m.tick()
	if from := m.openHistory(true).Reach().From; from.Zxid != 0 {
		t.Fatalf("the history begins at %v", from)
	}
	m.now += wire.Millis(2 * time.Hour.Milliseconds())
	m.tick()
	if count := len(m.files("snapshot.")); count != 3 {
		t.Errorf("two idle hours later, %d snapshots are left", count)
	}
}

func TestAWriteThatHasLostItsTrailerNamesNoClient(t *testing.T) {
	m := newMember(t, 16, keeping(time.Hour, 0))
	draft := tree.New().Edit()
	set := func(path string) []byte {
		return wire.AppendInt(wire.AppendBuffer(wire.AppendString(nil, path), nil), wire.AnyVersion)
	}
	var z wire.Zxid
	write := func(address string, op wire.Op, body []byte, isThroughJava bool) {
		z++
		r := tree.Request{TxnHeader: wire.TxnHeader{Session: 1, Zxid: z, Time: m.now}, Op: op, Body: body}
		r.Caller = wire.EncodeIdentities([]wire.Identity{{Scheme: "ip", ID: address}})
		txn := wire.Txn(draft.Prepare(nil, &r, &tree.Rules{MaxTxnBytes: 1 << 20}, nil))
		if isThroughJava {
			var decoded wire.TxnBody
			check(t, txn.Decode(&decoded))
			txn = txn[:len(txn)-len(decoded.Trailer)]
		}
		var batch wire.Batch
		batch.Add(txn)
		check(t, m.store.Append(batch, z))
	}
	write("a", wire.OpSetData, set("/"), false)
	write("a", wire.OpSetData, set("/missing"), false)
	write("a", wire.OpMulti, wire.AppendMultiEnd(append(wire.AppendMultiPart(nil, wire.OpSetData), set("/missing")...)), false)
	write("a", wire.OpSetData, set("/"), false)
	write("b", wire.OpSetData, set("/"), true)
	write("b", wire.OpSetData, set("/"), false)
	write("c", wire.OpSetData, set("/"), false)
	check(t, m.store.Sync())
	var got []string
	check(t, m.openHistory(false).Changes(t.Context(), history.Query{Path: "/"}, func(c history.Change) error {
		got = append(got, fmt.Sprint(c.Caller))
		return nil
	}))
	if want := "[{ip a}] [{ip a}] [] [] [{ip c}]"; strings.Join(got, " ") != want {
		t.Errorf("the clients are %v, want %s", got, want)
	}
}

func TestAnUnmountedLogDiskDoesNotPassForAPurge(t *testing.T) {
	m := newMember(t, 17, keeping(time.Hour, 0))
	m.work(3)
	_, err := history.Open(t.Context(), history.Source{FS: m.disk, DataDir: dataDir, LogDir: "/unmounted"})
	if err == nil || errors.Is(err, history.ErrPurged) || !strings.Contains(err.Error(), "check dataLogDir") {
		t.Errorf("without the log's folder: %v", err)
	}
}
