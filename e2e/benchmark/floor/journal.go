package main

import (
	"path/filepath"

	"github.com/troupe/troupe/internal/storage/vfs"
)

const (
	// Small batches go round in a file of zeros, so that a sync changes no record of the file system. Large ones make a file
	// grow, as they do under troupe and Java.
	ringBytes, largeBytes = 4 << 20, 32 << 10
	// As in troupe, a log that grows leaves the page cache, because new pages cost more than freed ones.
	cachedBytes = 64 << 20
	// queuedBatches is more than a run gets ahead of its disk.
	queuedBatches = 1 << 16
)

// journal writes and syncs batches on a goroutine of its own. All that queue up during one sync share the next.
type journal struct {
	batches           chan []byte
	ring, growing     vfs.File
	growingPath       string
	ringEnd, grownEnd int64
}

func openJournal(dir string) (j *journal, err error) {
	j = &journal{batches: make(chan []byte, queuedBatches), growingPath: filepath.Join(dir, "growing")}
	if j.growing, err = (vfs.OS{}).Create(j.growingPath); err != nil {
		return nil, err
	}
	if j.ring, err = (vfs.OS{}).Create(filepath.Join(dir, "ring")); err != nil {
		return nil, err
	}
	// Page by page: after one large write the kernel would cache, and write back, larger pieces.
	page := make([]byte, 4<<10)
	for at := int64(0); at < ringBytes; at += int64(len(page)) {
		if _, err := j.ring.WriteAt(page, at); err != nil {
			return nil, err
		}
	}
	return j, j.ring.Sync()
}

func (j *journal) add(batch []byte) { j.batches <- batch }

// run calls report after each sync, and returns only with an error.
func (j *journal) run(report func(synced batchCount) error) error {
	var synced batchCount
	for {
		group := [][]byte{<-j.batches}
		bytes := len(group[0])
		for range len(j.batches) {
			batch := <-j.batches
			group = append(group, batch)
			bytes += len(batch)
		}
		if err := j.store(group, int64(bytes)); err != nil {
			return err
		}
		synced += batchCount(len(group))
		if err := report(synced); err != nil {
			return err
		}
	}
}

func (j *journal) store(group [][]byte, bytes int64) error {
	file, end := j.ring, &j.ringEnd
	switch {
	case bytes >= largeBytes:
		file, end = j.growing, &j.grownEnd
		if (j.grownEnd+bytes)/cachedBytes > j.grownEnd/cachedBytes {
			go vfs.Uncache(j.growingPath)
		}
	case j.ringEnd+bytes > ringBytes:
		j.ringEnd = 0
	}
	for _, batch := range group {
		if _, err := file.WriteAt(batch, *end); err != nil {
			return err
		}
		*end += int64(len(batch))
	}
	return file.Sync()
}
