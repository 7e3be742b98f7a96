package query_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// inPieces answers as a session does, and also returns the longest piece.
func inPieces(v *tree.View, caller *query.Caller, op wire.Op, body []byte, pieceBytes int) (frame []byte, longestPiece int) {
	const ahead = "an earlier frame"
	b, _, isDone := query.AnswerWithin([]byte(ahead), pieceBytes, v, caller, 1, op, body)
	longestPiece = len(b) - len(ahead)
	for long := query.NewLongReply(v, caller, 1, op, body); !isDone; {
		before := len(b)
		b, isDone = long.Append(b, pieceBytes)
		longestPiece = max(longestPiece, len(b)-before)
	}
	return b[len(ahead):], longestPiece
}

func TestDataIsMeasuredInOneStep(t *testing.T) {
	c := newConnection(t, tree.New())
	c.write(wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	c.take(encode(raw.Create("/big", strings.Repeat("x", 20_000), raw.Plain)))
	long := query.NewLongReply(c.follower.Freeze(), &c.caller, 1, wire.OpGetData, raw.Look(raw.OpGetData, "/big").Body)
	long.Append(nil, 1000)
	if long.IsInFirstPass() {
		t.Error("it would have to wait for a slot behind long listings")
	}
}

func TestALongReplyComesInShortPiecesAndIsTheSame(t *testing.T) {
	c := newConnection(t, tree.New())
	c.maxTxnBytes = 2 << 20
	c.write(wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	c.take(encode(raw.Create("/big", strings.Repeat("0123456789", 100_000), raw.Plain)))
	for i := range 3000 {
		c.take(encode(raw.Create(fmt.Sprint("/big/child-", i), "", raw.Ephemeral)))
	}
	data, children := raw.Look(raw.OpGetData, "/big"), raw.Look(raw.OpGetChildren, "/big")
	missing := raw.Look(raw.OpGetData, "/missing")
	cutShort := raw.Multi(raw.OpMultiRead, data, children, data)
	cutShort.Body = cutShort.Body[:len(cutShort.Body)-12]
	const errorBytes = wire.ReplyHeaderBytes
	for name, test := range map[string]struct {
		request raw.Request
		isError bool
	}{
		"data":             {request: data},
		"children":         {request: children},
		"children2":        {request: raw.Look(raw.OpGetChildren2, "/big")},
		"ephemerals":       {request: raw.OnPath(raw.OpGetEphemerals, "/")},
		"some ephemerals":  {request: raw.OnPath(raw.OpGetEphemerals, "/big/child-1")},
		"multiRead":        {request: raw.Multi(raw.OpMultiRead, children, missing, data, data, children, raw.Look(raw.OpGetData, "/"))},
		"many errors":      {request: raw.Multi(raw.OpMultiRead, slices.Repeat([]raw.Request{missing}, 2000)...)},
		"beyond its limit": {request: raw.Multi(raw.OpMultiRead, slices.Repeat([]raw.Request{data}, 70)...), isError: true},
		"cut short":        {request: cutShort, isError: true},
	} {
		t.Run(name, func(t *testing.T) {
			const leafBytes = 2048
			v, op := c.follower.Freeze(), wire.Op(test.request.Op)
			want, _ := query.Answer(nil, v, &c.caller, 1, op, test.request.Body)
			if test.isError != (len(want) == errorBytes) {
				t.Fatalf("the whole reply has %d bytes", len(want))
			}
			for _, pieceBytes := range []int{7, 100, 4096} {
				got, longest := inPieces(v, &c.caller, op, test.request.Body, pieceBytes)
				if !bytes.Equal(got, want) || longest > pieceBytes+leafBytes {
					t.Errorf("in pieces of %d it has %d bytes and a piece of %d, and whole it has %d", pieceBytes, len(got), longest, len(want))
				}
			}
		})
	}
}
