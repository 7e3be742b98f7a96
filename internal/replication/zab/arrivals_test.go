package zab

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func TestABatchKeepsItsReadAliveOnlyIfItFillsMostOfIt(t *testing.T) {
	for _, c := range []struct {
		txnBytes, otherBytes   int
		isInPlace, isShareable bool
	}{{1000, 20, true, false}, {1000, 5000, false, false}, {wire.LargeBytes, 0, true, true}} {
		txn := append(wire.TxnHeader{Zxid: 7}.Append(nil, wire.OpError), bytes.Repeat([]byte{'x'}, c.txnBytes)...)
		read := append(wire.Packet{Type: wire.PacketProposal, Zxid: 7, Data: txn}.Append(nil), make([]byte, c.otherBytes)...)
		f := &Follower{phase: following}
		f.prepareArrival(wire.PacketProposal, read, len(read))
		f.arrived.Add(txn)
		batch := f.arrived.take()
		isInPlace := &batch.Bytes[0] == &read[wire.PacketLengthAt]
		if !bytes.Equal(batch.Bytes, wire.AppendString(nil, txn)) || isInPlace != c.isInPlace || batch.IsShareable != c.isShareable {
			t.Errorf("%+v: the batch has %d bytes, is in place: %t, and shareable: %t", c, len(batch.Bytes), isInPlace, batch.IsShareable)
		}
	}
}

func TestOnlyThisReleaseGetsOneCommitForMany(t *testing.T) {
	one := packet(wire.PacketCommit, 9, nil)
	for flags, want := range map[introFlags][]byte{knowsIdentity: one, logsResumes: append(packet(wire.PacketCommit, 8, nil), one...)} {
		var got bytes.Buffer
		w := bufio.NewWriter(&got)
		_ = rangeFor(flags, wire.PacketCommit, 7, 9).Encode(w)
		if err := w.Flush(); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Errorf("a member with the flags %b gets %x, want %x: %v", flags, got.Bytes(), want, err)
		}
	}
}
