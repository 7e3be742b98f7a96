#!/bin/sh
# Stands in for ZooKeeper's zkCli.sh. See docs/cli.md.

ZOOBINDIR=$(dirname -- "$(readlink -f -- "$0")")
# shellcheck source=bin/zkEnv.sh
. "$ZOOBINDIR/zkEnv.sh"

exec "$TROUPE" cli "$@"
