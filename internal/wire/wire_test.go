package wire_test

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/troupe/troupe/internal/wire"
)

func TestDecoderTellsNullFromEmptyAndRefusesClaims(t *testing.T) {
	d := wire.NewDecoder(wire.AppendBuffer(wire.AppendBuffer(nil, nil), []byte{}))
	if null, empty := d.Buffer(), d.Buffer(); null != nil || empty == nil || d.Err() != nil {
		t.Errorf("null is %v, empty is %v, error %v", null, empty, d.Err())
	}
	for _, claim := range []int{-2, 5, 1 << 30} {
		buffer, vector := wire.NewDecoder(wire.AppendInt(wire.AppendInt(nil, claim), 0)), wire.NewDecoder(wire.AppendInt(nil, claim))
		if len(buffer.Buffer())+len(vector.Buffers()) > 0 || buffer.Err() == nil || vector.Err() == nil {
			t.Errorf("a length of %d was believed", claim)
		}
	}
}

func TestTransactionsDecodeAsWrittenAndNotWhenCut(t *testing.T) {
	path, acl := []byte("/a"), wire.RawACLs(wire.OpenACLs)
	for _, m := range []wire.Mutation{
		{Op: wire.OpCreate, Path: path, ACLs: acl, Ephemeral: true, Version: 3},
		{Op: wire.OpCreateContainer, Path: path, Data: []byte{}, ACLs: acl, Version: 3},
		{Op: wire.OpCreateTTL, Path: path, Data: path, ACLs: acl, Version: 3, Lifetime: 1 << 39},
		{Op: wire.OpDelete, Path: path},
		{Op: wire.OpSetData, Path: path, Data: path, Version: 4},
		{Op: wire.OpSetACL, Path: path, ACLs: acl, Version: 5},
		{Op: wire.OpCreateSession, Lifetime: 4000},
		{Op: wire.OpCloseSession, Paths: [][]byte{path, path}},
		{Op: wire.OpError, Code: wire.NoNode},
	} {
		header := wire.TxnHeader{Session: 1, Cxid: 2, Zxid: 3, Time: 4}
		for _, plain := range [][]byte{m.Append(header.Append(nil, m.Op)), m.AppendPart(wire.AppendInt(header.Append(nil, wire.OpMulti), 1))} {
			var body wire.TxnBody
			err := wire.Txn(wire.AppendDigest(plain, 77)).Decode(&body)
			if want := (wire.TxnBody{Mutations: []wire.Mutation{m}, Digest: 77, HasDigest: true}); err != nil || !reflect.DeepEqual(body, want) {
				t.Errorf("got %+v, %v; want %+v", body, err, want)
			}
			if err := wire.Txn(plain[:len(plain)-1]).Decode(&body); !errors.Is(err, wire.ErrMalformed) {
				t.Errorf("type %d without its last byte: %v", m.Op, err)
			}
		}
	}
}

func TestCloseSessionMayHaveNoBody(t *testing.T) {
	bare := wire.TxnHeader{}.Append(nil, wire.OpCloseSession)
	var body wire.TxnBody
	if err := wire.Txn(bare).Decode(&body); err != nil || body.HasDigest {
		t.Errorf("bare: %+v, %v", body, err)
	}
	if err := wire.Txn(wire.AppendDigest(bare, 9)).Decode(&body); err != nil || body.Digest != 9 {
		t.Errorf("with a digest: %+v, %v", body, err)
	}
}

func batchOf(zxids ...wire.Zxid) (b wire.Batch) {
	for _, z := range zxids {
		b.Add(wire.TxnHeader{Zxid: z}.Append(nil, wire.OpCloseSession))
	}
	return b
}

func TestBatches(t *testing.T) {
	const next = 1<<32 + 1
	whole, err := wire.ParseBatch(batchOf(4, 5, next).Bytes)
	if through, after := whole.Split(9); err != nil || !reflect.DeepEqual(through, batchOf(4, 5)) || !reflect.DeepEqual(after, batchOf(next)) {
		t.Errorf("split into %v and %v, error %v", through, after, err)
	}
	for _, broken := range [][]byte{batchOf(4, 6).Bytes, batchOf(4, next+1).Bytes, batchOf(next, 1).Bytes, whole.Bytes[:50]} {
		if _, err := wire.ParseBatch(broken); err == nil {
			t.Errorf("accepted %x", broken)
		}
	}
}

func TestPacketReaderStopsAtASnapshot(t *testing.T) {
	caller := wire.EncodeIdentities([]wire.Identity{{Scheme: "ip", ID: "127.0.0.1"}})
	packets := wire.Packet{Type: wire.PacketRequest, Data: make([]byte, 9000), Caller: caller}.Append(nil)
	packets = wire.Packet{Type: wire.PacketSnap, Zxid: 7}.Append(packets)
	stream := append(bytes.Clone(packets), "snapshot"...)
	for _, source := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream))} {
		r, got := wire.NewPacketReader(source, 10000), []byte(nil)
		for done := false; !done; {
			burst, snapshotFollows, err := r.Burst()
			if err != nil {
				t.Fatal(err)
			}
			got, done = append(got, burst...), snapshotFollows
		}
		if rest, _ := io.ReadAll(r); !bytes.Equal(got, packets) || string(rest) != "snapshot" {
			t.Errorf("got %d of %d bytes, then %q", len(got), len(packets), rest)
		}
	}
	if _, _, err := wire.NewPacketReader(bytes.NewReader(stream), 5000).Burst(); err == nil || !strings.Contains(err.Error(), "jute.maxbuffer") {
		t.Errorf("a packet over the limit: %v", err)
	}
}

func TestALargePacketComesAlone(t *testing.T) {
	small, large := wire.Packet{Type: wire.PacketCommit}.Append(nil), wire.Packet{Type: wire.PacketProposal, Data: make([]byte, wire.LargeBytes)}.Append(nil)
	stream := bytes.Repeat(slices.Concat(small, small, large, large), 20)
	r := wire.NewPacketReader(bytes.NewReader(stream), 1<<20)
	for left := stream; len(left) > 0; {
		burst, _, err := r.Burst()
		if err != nil || !bytes.HasPrefix(left, burst) || len(burst) > 2*len(small) && len(burst) != len(large) {
			t.Fatalf("%d bytes before the end, a burst has %d: %v", len(left), len(burst), err)
		}
		left = left[len(burst):]
	}
}
