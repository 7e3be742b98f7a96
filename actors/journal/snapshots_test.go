package journal

import (
	"errors"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/internal/envtest"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshot"
)

// testJournal is a journal on a real store, whose background work waits for the test.
type testJournal struct {
	ref           env.Ref
	env           *envtest.Env
	disk          *simdisk.Disk
	store         *store.Store
	background    []func()
	role, elector envtest.Inbox
}

func newTestJournal(t *testing.T) *testJournal {
	member, e := envtest.NewMember(t, configs.Default())
	j := &testJournal{env: e, disk: simdisk.New(1)}
	var err error
	j.store, _, err = store.Open(store.Options{
		FS: j.disk, DataDir: "/data", LogDir: "/data", SegmentBytes: 64 << 10, Log: zerolog.Nop(),
		Go: func(work func()) { j.background = append(j.background, work) }, After: func(time.Duration, func()) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = j.store.Close() }) // A full disk fails that too.
	j.ref = Spawn(member, &msg.Directory{Elector: &j.elector}, struct {
		*store.Store
		configs.Config
	}{j.store, member.Config})
	return j
}

// write sends the journal a transaction, and returns the view after it.
func (j *testJournal) write(zxid wire.Zxid) *tree.View {
	var batch wire.Batch
	batch.Add(wire.TxnHeader{Zxid: zxid}.Append(nil, wire.OpError))
	j.ref.Send(msg.Write{Write: zab.Append{Batch: batch}, From: &j.role})
	draft := tree.New().Edit()
	draft.SetZxid(zxid)
	return draft.Freeze()
}

func (j *testJournal) askForSnapshot(view *tree.View) *envtest.Inbox {
	operator := &envtest.Inbox{}
	j.ref.Send(msg.SaveSnapshot{View: view, ReplyTo: operator})
	j.env.Run()
	return operator
}

// finishBackground does the work that the store has begun so far.
func (j *testJournal) finishBackground() {
	begun := j.background
	j.background = nil
	for _, work := range begun {
		work()
	}
	j.env.Run()
}

func requireAnswers(t *testing.T, operator *envtest.Inbox, want ...error) {
	t.Helper()
	got := envtest.Take[msg.Done](operator)
	if len(got) != len(want) || len(got) > 0 && !errors.Is(got[0].Err, want[0]) {
		t.Fatalf("the operator got %v, want %v", got, want)
	}
}

func TestASnapshotRequestIsAnsweredOnceTheSnapshotIsOnDisk(t *testing.T) {
	j := newTestJournal(t)
	view := j.write(1) // It is not synced yet when the request comes.
	operator := j.askForSnapshot(view)
	requireAnswers(t, operator)
	j.finishBackground()
	requireAnswers(t, operator, nil)
	if newest, _ := j.store.NewestSnapshot(); newest != 1 {
		t.Errorf("the newest snapshot is at %v", newest)
	}
	written := j.disk.WrittenBytes()
	operator = j.askForSnapshot(view)
	j.finishBackground()
	requireAnswers(t, operator, nil)
	if j.disk.WrittenBytes() != written {
		t.Error("a sound snapshot was written again")
	}
}

func TestASnapshotRequestReplacesAFileThatIsGoneOrDamaged(t *testing.T) {
	j := newTestJournal(t)
	view := j.write(1)
	ask := func(want error) {
		t.Helper()
		operator := j.askForSnapshot(view)
		j.finishBackground()
		requireAnswers(t, operator, want)
	}
	ask(nil)
	dir, id := snapshot.Dir{FS: j.disk, Path: "/data/troupe"}, snapshot.ID{Zxid: 1}
	if err := j.disk.Remove(dir.File(id)); err != nil {
		t.Fatal(err)
	}
	j.disk.FillAt(0)
	ask(errNoSnapshot)
	j.disk.MakeRoom()
	ask(nil)
	j.disk.Rot(dir.File(id), 100)
	ask(nil)
	dir.FS = j.disk.PowerCut()
	if _, _, err := dir.Load(id); err != nil || j.store.Integrity().Repaired != 2 {
		t.Errorf("after %+v, loading gives %v", j.store.Integrity(), err)
	}
}

func TestASnapshotRequestWaitsForTheSnapshotThatIsBeingWritten(t *testing.T) {
	j := newTestJournal(t)
	first := j.askForSnapshot(j.write(1))
	second := j.askForSnapshot(j.write(2))
	j.finishBackground()
	requireAnswers(t, first, nil)
	requireAnswers(t, second)
	j.finishBackground()
	requireAnswers(t, second, nil)
}

func TestASnapshotThatFailsIsReportedAndMayBeAskedForAgain(t *testing.T) {
	j := newTestJournal(t)
	view := j.write(1)
	operator := j.askForSnapshot(view)
	j.disk.FillAt(0)
	j.finishBackground()
	requireAnswers(t, operator, errNoSnapshot)
	j.disk.MakeRoom()
	operator = j.askForSnapshot(view)
	j.finishBackground()
	requireAnswers(t, operator, nil)
}

func TestASnapshotRequestFailsWhileTheLogWaitsForRoom(t *testing.T) {
	j := newTestJournal(t)
	j.disk.FillAt(0)
	view := j.write(1)
	requireAnswers(t, j.askForSnapshot(view), msg.ErrDiskFull)
	requireAnswers(t, j.askForSnapshot(view), msg.ErrDiskFull)
	later := j.askForSnapshot(view) // The last request's flush is still held, so this one causes none.
	j.env.Advance(minRetryWait)
	requireAnswers(t, later, msg.ErrDiskFull)
}
