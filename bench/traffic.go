package bench

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

func (r *run) traffic(ctx context.Context) error {
	m, _ := parseMix(r.Mix) // It has been checked.
	if err := r.prepareTraffic(ctx, m); err != nil {
		return err
	}
	// Histograms are large, so connections share a few.
	stats := make([]*trafficStats, min(r.Connections, 4*runtime.GOMAXPROCS(0)))
	workers := make([]*worker, r.Connections)
	for i := range stats {
		stats[i] = &trafficStats{errors: map[wire.Code]int64{}}
	}
	s, ownCPU := r.beginSchedule(ctx)
	pipelines := make([]*pipeline, r.Connections)
	for i := range workers {
		workers[i] = r.newWorker(i, m, stats[i%len(stats)], s)
		pipelines[i] = workers[i].pipeline
	}
	stopPacing := r.pace(s, pipelines)
	err := r.each(ctx, r.Connections, func(ctx context.Context, i int) error { return r.work(ctx, i, workers[i], s) })
	ended := min(r.now(), s.end)
	stopPacing()
	spent := ownCPU()

	r.result.addTrafficStats(stats, max(0, ended-s.measure))
	all, _ := r.result.Find(Total)
	r.result.setCPU(spent, all.Count)
	if s.rate > 0 {
		r.result.Unsent = s.dueBy(ended)
		for _, p := range pipelines {
			r.result.Unsent -= p.sent.Load()
		}
		r.result.RateMissed = s.isMissed(r.result.Unsent, all.Count+r.result.Failed(), ended)
	}
	for _, w := range workers {
		r.result.Reconnects += w.reconnects
		for _, own := range w.own {
			if len(r.result.Errors) > 0 {
				own.from = 0 // Some deletes may have failed.
			}
			r.tree.mayExist = append(r.tree.mayExist, own)
		}
	}
	return err
}

func (r *run) prepareTraffic(ctx context.Context, m mix) error {
	if _, err := r.fill(ctx, Preparing); err != nil {
		return err
	}
	for _, parents := range []struct {
		name   pathAppender
		isUsed bool
	}{
		{r.tree.createdParent, m.hasAny(opCreate, opDelete)},
		{r.tree.ephemeralParent, m.hasAny(opEphemeral)},
		{r.tree.sequentialParent, m.hasAny(opSequential)},
	} {
		if !parents.isUsed {
			continue
		}
		r.enter(Preparing, r.Connections)
		if _, err := r.createAll(ctx, parents.name, r.Connections, nil, 0); err != nil {
			return err
		}
	}
	return r.catchUpAll(ctx)
}

// work runs a worker to the end. If it loses its connection, it goes on with a new session on the next server.
func (r *run) work(ctx context.Context, i int, w *worker, s schedule) error {
	for {
		err := w.run(ctx, r.conns[i])
		if err == nil || errors.Is(err, ErrProtocol) {
			return err
		}
		lost := w.abandon()
		w.stats.fail(client.ConnectionLoss, lost)
		if lost > 0 {
			// A batch that deleted a lost node would fail, and so lose its own. Cleaning up finds these.
			w.own[scatteredNodes].from = w.own[scatteredNodes].to
		}
		if ctx.Err() != nil || r.now() >= s.end {
			return nil
		}
		err = r.retry(ctx, r.conns[i].server+1, func(server int, limit time.Duration) error {
			c, err := r.open(ctx, server, limit)
			if err == nil {
				// Creating the session was a write, so this server has all the keys.
				r.conns[i] = c
				w.reconnects++
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}
