package troupe_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/rs/zerolog"

	"github.com/troupe/troupe"
)

// A server on a free port, such as a test wants, and an ordinary ZooKeeper client.
func Example() {
	dir, err := os.MkdirTemp("", "troupe-example-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	config := troupe.DefaultConfig()
	config.DataDir, config.ClientPort = dir, 0
	server, err := troupe.Start(config, zerolog.Nop())
	if err != nil {
		panic(err)
	}
	defer server.Close()
	if err := server.WaitReady(context.Background()); err != nil {
		panic(err)
	}

	client, _, err := zk.Connect([]string{server.Addr().String()}, 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	if _, err := client.Create("/greeting", []byte("hello"), 0, zk.WorldACL(zk.PermAll)); err != nil {
		panic(err)
	}
	data, _, err := client.Get("/greeting")
	if err != nil {
		panic(err)
	}
	fmt.Println(string(data))
	// Output: hello
}
