package store_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/troupe/troupe/internal/fuzzing"
	"github.com/troupe/troupe/internal/storage/inspect"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal/frame"
)

// The fuzzer gets the payloads of a file's frames with this between them, so that it can change their lengths.
const frameBorder = "\xc1|\xc1"

const preambleBytes, frameHeaderBytes, fuzzTag = 20, 16, "fuzz tag"

// seal makes a file whose checksums are right.
func seal(magic string, payloads []byte) []byte {
	table := crc32.MakeTable(crc32.Castagnoli)
	file := append(binary.BigEndian.AppendUint32([]byte(magic), frame.Version), fuzzTag...)
	sum := crc32.Checksum(file, table)
	file = binary.BigEndian.AppendUint32(file, sum)
	for payload := range bytes.SplitSeq(payloads, []byte(frameBorder)) {
		length := binary.BigEndian.AppendUint32(nil, uint32(len(payload)))
		sum = crc32.Update(crc32.Update(sum, table, length), table, payload)
		file = slices.Concat(file, []byte(fuzzTag), length, binary.BigEndian.AppendUint32(nil, sum), payload)
	}
	return file
}

func unseal(file []byte) []byte {
	var payloads [][]byte
	for tag, rest := file[8:16], file[preambleBytes:]; bytes.HasPrefix(rest, tag); {
		end := frameHeaderBytes + binary.BigEndian.Uint32(rest[8:])
		payloads, rest = append(payloads, rest[frameHeaderBytes:end]), rest[end:]
	}
	return bytes.Join(payloads, []byte(frameBorder))
}

// withDigest puts into a snapshot's header the digest that its nodes have, which is a checksum too.
func withDigest(t *testing.T, payloads []byte) []byte {
	disk := simdisk.New(0)
	writeFile(t, disk, "/file", seal("TRPS", payloads))
	err := inspect.File(disk, "/file", io.Discard, inspect.Options{SummaryOnly: true})
	before, after, found := bytes.Cut(payloads, []byte("digest\xcf"))
	if err == nil || !found || len(after) < 8 {
		return payloads
	}
	named := regexp.MustCompile(`have digest (0x\w+),`).FindStringSubmatch(err.Error())
	if named == nil {
		return payloads
	}
	digest, err := strconv.ParseUint(named[1], 0, 64)
	check(t, err)
	return slices.Concat(before, binary.BigEndian.AppendUint64([]byte("digest\xcf"), digest), after[8:])
}

// FuzzOpen gives a data directory to inspect and to recovery. What opens must be fit to use. Only the existence
// of a marker matters. Its content is fuzzed to show that.
func FuzzOpen(f *testing.F) {
	const snapshotPath, segmentBytes = dataFolder + "/snapshot.1.0000000100000009", 4096
	segmentPaths := [...]string{logFolder + "/log.0000000002", logFolder + "/log.0000000003"}
	seed := options(simdisk.New(0))
	seed.SegmentBytes = segmentBytes
	writeFixture(f, seed)
	s, _ := open(f, seed)
	check(f, s.SetEpochs(wire.Epochs{Accepted: 4, Current: 4}))
	check(f, s.Close())
	read := func(path string) []byte { return unseal(readFile(f, seed.FS, path)) }
	sound := [...][]byte{read(snapshotPath), read(segmentPaths[0]), read(segmentPaths[1])}
	for _, end := range []string{"", fuzzTag + "\x7f\xff\xff\xff", "junk" + fuzzTag} {
		f.Add(sound[0], sound[1], sound[2], []byte(end), uint8(0))
	}
	orphaned := bytes.Replace(sound[0], []byte("\xc4\x10/in-snapshot/ttl"), []byte("\xc4\x04/j/t"), 1)
	f.Add(orphaned, sound[1], sound[2], []byte{}, uint8(0))
	f.Add([]byte("\x81\xdb\x7f\xff\xff\xff"), []byte("\x81\xa1k\xc6\x7f\xff\xff\xff"), []byte("\x81\xa1k\xc9\x7f\xff\xff\xff\x01"), []byte{}, uint8(0))

	f.Fuzz(func(t *testing.T, snapshot, older, newer, raw []byte, place uint8) {
		content := map[string][]byte{snapshotPath: seal("TRPS", withDigest(t, snapshot))}
		content[segmentPaths[0]], content[segmentPaths[1]] = seal("TRPL", older), append(seal("TRPL", newer), raw...)
		for _, path := range segmentPaths {
			content[path] = append(content[path], make([]byte, max(0, segmentBytes-len(content[path])))...)
		}
		if others := []string{snapshotPath, segmentPaths[1], dataFolder + "/healing", dataFolder + "/damaged"}; int(place)-1 < len(others) && place > 0 {
			content[others[place-1]] = raw
		}
		disk, size := simdisk.New(0), 0
		check(t, errors.Join(vfs.EnsureDir(disk, dataFolder), vfs.EnsureDir(disk, logFolder)))
		for path, b := range content {
			writeFile(t, disk, path, b)
			size += len(b)
			fuzzing.Bounded(t, len(b), func() { _ = inspect.File(disk, path, io.Discard, inspect.Options{}) })
		}
		o := healing(disk)
		o.RecentBytes = 1 << 20
		var s *store.Store
		var state store.State
		var err error
		fuzzing.Bounded(t, size, func() { s, state, err = store.Open(o) })
		isSeed := place == 0 && len(raw) == 0 && slices.EqualFunc(sound[:], [][]byte{snapshot, older, newer}, bytes.Equal)
		if isSeed && (err != nil || state.Healing) {
			t.Fatalf("the sound seed does not open, so the fuzzer reaches nothing: %v", err)
		}
		if err != nil {
			return
		}
		for n := range state.View.Nodes() {
			state.View.AppendChildren(n.AppendStat(nil), nil, n, math.MaxInt)
		}
		check(t, s.Close())
		if _, again := open(t, o); describe(again.View) != describe(state.View) || again.Epochs != state.Epochs || again.Healing != state.Healing {
			t.Fatalf("the first start found %s, and the second %s", describe(state.View), describe(again.View))
		}
	})
}
