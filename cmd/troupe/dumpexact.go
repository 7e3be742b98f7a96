package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/history"
	"github.com/troupe/troupe/internal/storage/javadata"
)

// readExact is troupe dump --from.
func (d *dumper) readExact(path string) error {
	view, withoutACL, err := d.readState()
	if err != nil {
		return err
	}
	if view.Zxid() != 0 {
		d.summary.Zxid = view.Zxid().String()
	}
	nodes := dump.FromView(view, path)
	if nodes == nil {
		return fmt.Errorf("there is no node %s as of zxid %v", path, view.Zxid())
	}
	progress := showNodeProgress(d.cmd)
	for i := range nodes {
		progress("dumping nodes", i, len(nodes))
		if withoutACL[nodes[i].Path] {
			nodes[i].Unreadable = "the snapshot lacks its ACL; take another snapshot, or import this one with its log"
		}
		if err := errors.Join(d.cmd.Context().Err(), d.write(&nodes[i])); err != nil {
			return err
		}
	}
	return nil
}

// readState returns the tree that --from names, and the paths of the nodes whose ACL there is only a placeholder.
func (d *dumper) readState() (view *tree.View, withoutACL map[string]bool, err error) {
	snapshot, isBackup, err := d.readBackup()
	if !isBackup {
		view, err = d.readHistory()
		return view, nil, err
	}
	if err != nil {
		return nil, nil, err
	}
	withoutACL = map[string]bool{}
	for _, path := range snapshot.NodesWithoutACL() {
		withoutACL[path] = true
	}
	snapshot.Tree.SetZxid(snapshot.Ended)
	return snapshot.Tree.Freeze(), withoutACL, nil
}

// readBackup goes by the first bytes of the file. Whatever else --from names is taken for a zoo.cfg.
func (d *dumper) readBackup() (none javadata.Snapshot, isBackup bool, _ error) {
	file, err := os.Open(d.from)
	if err != nil {
		// A name without a slash may be that of a zoo.cfg in $ZOOCFGDIR.
		_, notConfig := locate(d.from)
		return none, notConfig != nil, err
	}
	defer file.Close()
	progress := showNodeProgress(d.cmd)
	in := bufio.NewReader(&reportingReader{from: file, report: func(bytes int) { progress("reading the backup, MiB", bytes>>20, 0) }})
	if start, _ := in.Peek(8); !javadata.IsSnapshot(start) {
		return none, false, nil
	}
	if d.at != "" {
		return none, true, fmt.Errorf("%s is a backup, which has one state only; --at needs a zoo.cfg", d.from)
	}
	snapshot, err := untilInterrupted(d.cmd.Context(), func() (javadata.Snapshot, error) { return javadata.ReadSnapshot(in) })
	if err != nil {
		return none, true, fmt.Errorf("%s: %w", d.from, err)
	}
	return snapshot, true, nil
}

func (d *dumper) readHistory() (*tree.View, error) {
	point, err := history.ParsePoint(d.at, time.Now())
	if err != nil {
		return nil, fmt.Errorf("--at: %w", err)
	}
	past, release, err := openHistory(d.cmd, d.from)
	if err != nil {
		return nil, err
	}
	defer release()
	return past.Tree(d.cmd.Context(), point)
}

// reportingReader reports how much has been read in all.
type reportingReader struct {
	from   io.Reader
	report func(bytes int)
	bytes  int
}

func (r *reportingReader) Read(b []byte) (int, error) {
	n, err := r.from.Read(b)
	r.bytes += n
	r.report(r.bytes)
	return n, err
}
