// Command cmd is the simulator behind make sim. It is not offered to other programs.
package main

import (
	"bufio"
	"cmp"
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/troupe/troupe/internal/sim"
)

func main() {
	first := flag.Uint64("from", 1, "the first seed")
	count := flag.Int("seeds", 0, "how many seeds to run (default 1000, or no limit with -for)")
	length := flag.Duration("for", 0, "how long to run, such as 10m")
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "how many seeds to run at once")
	maxFailed := flag.Int("failures", 10, "stop after this many seeds have failed")
	traced := flag.Int64("trace", -1, "print all that happens in this one seed")
	var mutantNames *regexp.Regexp
	flag.Func("mutants", "try the mutants whose names match this `pattern`, for up to -seeds each (default 20000)", func(pattern string) (err error) {
		mutantNames, err = regexp.Compile(pattern)
		return err
	})
	flag.Parse()
	if flag.NArg() > 0 || *count < 0 || *length < 0 || *workers < 1 || *maxFailed < 1 {
		fmt.Fprintln(os.Stderr, "there are only flags, and their values must be positive")
		flag.Usage()
		os.Exit(2)
	}
	var passed bool
	// An interrupt still gets its summary.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	switch {
	case *traced >= 0:
		stop()
		passed = trace(uint64(*traced))
	case mutantNames != nil:
		passed = hunt(ctx, mutantNames, cmp.Or(*count, 20000))
	case *length > 0:
		time.AfterFunc(*length, stop)
		passed = sweep(ctx, *first, cmp.Or(*count, math.MaxInt), *workers, *maxFailed)
	default:
		passed = sweep(ctx, *first, cmp.Or(*count, 1000), *workers, *maxFailed)
	}
	stop()
	if !passed {
		os.Exit(1)
	}
}

func trace(seed uint64) (passed bool) {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	return sim.Run(seed, out).Violation == nil
}

func sweep(ctx context.Context, first uint64, count, workers, maxFailed int) (passed bool) {
	// Next to nothing outlives a seed, so by default the collector would run all the time.
	debug.SetGCPercent(1000)
	debug.SetMemoryLimit(2 << 30) // Eleven times the heap of a long crash loop is more than a machine has.
	began := time.Now()
	s := sim.Sweep(ctx, first, count, workers, maxFailed)
	fmt.Printf("Faults injected\n%v\nEvents\n%v\n", s.Faults, s.Events)
	for _, o := range s.Failed {
		fmt.Printf("seed %d fails: %v\n", o.Seed, o.Violation)
	}
	fmt.Printf("%d seeds from %d, %d failed; %v simulated in %v\n",
		s.Seeds, first, len(s.Failed), s.Simulated.Round(time.Second), time.Since(began).Round(time.Millisecond))
	return len(s.Failed) == 0
}
