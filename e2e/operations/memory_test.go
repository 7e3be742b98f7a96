package operations

import "testing"

func TestCheckShowsTheMemoryLimitAndTheBudget(t *testing.T) {
	s, _ := standalone(t, "memoryLimit=0.25 GB")
	Contains(t, s.Run("troupe check"), "\nmemoryLimit=256MiB\n", "limited to 256MiB by memoryLimit, and the budget for clients is 64MiB")
	Contains(t, s.Run("ZK_SERVER_HEAP=100 JVMFLAGS='-Xmx100m -Dzookeeper.clientMemoryLimit=10m' zkServer.sh check"),
		"\nclientMemoryLimit=10MiB\n", "limited to 256MiB by memoryLimit, and the budget for clients is 10MiB")
}
