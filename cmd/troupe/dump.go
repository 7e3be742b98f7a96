package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/cli/operator"
	"github.com/troupe/troupe/internal/cli/remote"
)

// dumper is one run of troupe dump.
type dumper struct {
	serverFlags
	from, at               string
	withEphemerals, asJSON bool

	cmd     *cobra.Command
	writer  *dump.Writer
	summary dumpSummary
}

type dumpSummary struct {
	Nodes             int `json:"nodes"`
	EphemeralsLeftOut int `json:"ephemeralsLeftOut"`
	// ChangedMeanwhile counts the nodes whose data or children were newer than the start of a walk.
	ChangedMeanwhile int `json:"changedMeanwhile"`
	// Zxid is that of an exact state.
	Zxid       string           `json:"zxid,omitempty"`
	Unreadable []unreadableNode `json:"unreadable,omitempty"`
}

type unreadableNode struct {
	Path   string `json:"path"`
	Reason string `json:"unreadable"`
}

func (u unreadableNode) String() string {
	return fmt.Sprintf("cannot read %s: %s", dump.Printable(u.Path), u.Reason)
}

func dumpCommand() *cobra.Command {
	d := &dumper{}
	d.cmd = &cobra.Command{
		Use:   "dump (--servers HOSTS | --from ZOO_CFG [--at T] | --from BACKUP) PATH",
		Short: "Write a subtree as text, one node a line",
		Long: "Writes the subtree at PATH to standard output, sorted, with one JSON object for each node.\n" +
			"With --servers it reads as a client does. With --from it gives an exact state, from a member's history or a backup.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return plainly(cmd.Context(), d.run(args[0])) },
	}
	d.addTo(d.cmd)
	f := d.cmd.Flags()
	f.StringVar(&d.from, "from", "", "the zoo.cfg of a member on this machine, or a backup file")
	f.StringVar(&d.at, "at", "", "with --from ZOO_CFG: a zxid, a date and time, or an age such as 10m")
	f.BoolVar(&d.withEphemerals, "ephemerals", false, "include ephemeral nodes, which load and diff pass over")
	f.BoolVar(&d.asJSON, "json", false, "print the summary on standard error as JSON; the dump is JSON anyway")
	d.cmd.MarkFlagsOneRequired("servers", "from")
	d.cmd.MarkFlagsMutuallyExclusive("servers", "from")
	d.cmd.MarkFlagsMutuallyExclusive("servers", "at")
	return d.cmd
}

func (d *dumper) run(path string) error {
	path, err := parseNodePath(path)
	if err != nil {
		return err
	}
	d.writer = dump.NewWriter(d.cmd.OutOrStdout())
	if d.cmd.Flags().Changed("from") {
		err = d.readExact(path)
	} else {
		err = d.readServers(path)
	}
	switch s := d.summary; {
	case err != nil:
		return err
	case s.Nodes+len(s.Unreadable) == 0 && s.EphemeralsLeftOut > 0:
		return fmt.Errorf("%s is ephemeral; --ephemerals includes such nodes", path)
	case s.Nodes+len(s.Unreadable) == 0:
		return fmt.Errorf("there is no node %s", path)
	}
	if err := d.writer.End(); err != nil {
		return err
	}
	return d.summarize()
}

func (d *dumper) readServers(path string) error {
	session, err := d.open(d.cmd)
	if err != nil {
		return err
	}
	defer session.Close()
	ctx := d.cmd.Context()
	began, err := remote.Ask(ctx, session, session.CatchUp)
	if err != nil {
		return err
	}
	top := dump.Moved(path, "/", session.Chroot)
	progress := showNodeProgress(d.cmd)
	return session.Walk(ctx, remote.Walk{
		Top:      top,
		Wants:    func(below string) bool { return dump.Covers(top, below) },
		Progress: func(nodes int) { progress("dumping nodes", nodes, 0) },
		Visit: func(n *remote.Node) error {
			if n.Kind != dump.Ephemeral && max(n.Stat.Mzxid, n.Stat.Pzxid) > began {
				d.summary.ChangedMeanwhile++
			}
			line := n.ForDump()
			line.Path = dump.Moved(line.Path, top, path)
			line.IsSequential = line.IsSequential && line.Path != "/"
			return d.write(&line)
		},
	})
}

func (d *dumper) write(n *dump.Node) error {
	if problem := dump.PathProblem(n.Path); problem != "" {
		// A load refuses a file with this path, so the dump must not pass for complete.
		n.Unreadable = problem
	}
	switch {
	case n.Kind == dump.Ephemeral && !d.withEphemerals:
		d.summary.EphemeralsLeftOut++
		return nil
	case n.Unreadable != "":
		d.summary.Unreadable = append(d.summary.Unreadable, unreadableNode{n.Path, n.Unreadable})
	default:
		d.summary.Nodes++
	}
	return d.writer.Write(n)
}

func (d *dumper) summarize() (err error) {
	s, out := d.summary, d.cmd.ErrOrStderr()
	if len(s.Unreadable) > 0 {
		err = fmt.Errorf("%s could not be read, so the dump is not complete", operator.Counted(len(s.Unreadable), "node"))
	}
	if d.asJSON {
		return errors.Join(err, jsonLines(out).Encode(s))
	}
	for _, u := range s.Unreadable {
		fmt.Fprintln(out, u)
	}
	line := "Dumped " + operator.Counted(s.Nodes, "node")
	if s.Zxid != "" {
		line += " as of zxid " + s.Zxid
	}
	if s.EphemeralsLeftOut > 0 {
		line += ", and left out " + operator.Counted(s.EphemeralsLeftOut, "ephemeral node")
	}
	fmt.Fprintln(out, line+".")
	if s.ChangedMeanwhile > 0 {
		fmt.Fprintf(out, "Clients changed at least %s meanwhile, so the dump is not of one moment.\n", operator.Counted(s.ChangedMeanwhile, "node"))
	}
	return err
}
