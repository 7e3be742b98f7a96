#!/bin/bash
# Succeeds if the member on this machine serves in a quorum. The image has no curl.
# Usage: healthcheck.sh [ADMIN_PORT]
set -eu

exec 3<>"/dev/tcp/127.0.0.1/${1:-8080}"
printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
read -r _ status _ <&3
tail -n 1 <&3
[ "$status" = 200 ]
