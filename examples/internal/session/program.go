package session

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"
)

// Main reads the -servers flag and calls run with the other arguments, until it returns or Ctrl-C.
func Main(run func(ctx context.Context, ensemble Config, args []string) error) {
	servers := flag.String("servers", "127.0.0.1:2181", "the ensemble, as host:port,host:port")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, Config{Servers: strings.Split(*servers, ","), Timeout: 10 * time.Second}, flag.Args())
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		log.Fatal(err)
	}
}
