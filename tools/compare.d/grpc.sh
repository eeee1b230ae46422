# shellcheck shell=bash
# gRPC as a peer of calls.sh: calls and streams over TCP or a Unix socket, with a core for each end.
# shellcheck disable=SC2154  # calls.sh sets cpus, seconds and device.

prepare_grpc() {
  require grpc
  GRPC_LOAD=$(build_target //apps/compare:grpc-load)
  echo "gRPC $(pkg-config --modversion grpc++): the best in each round of spinning or sleeping, one" \
    "connection or four, and default or large buffers, or for a stream of holding messages back or not; beside shm, over a Unix socket"
}

# try_grpc REQUEST REPLY WINDOW CONNECTIONS [FLAG...]
try_grpc() {
  local shared=(--reply "$2" --window "$3" "${@:5}")
  [[ $device != shm ]] || shared+=(--unix-socket "$DISK/socket")
  start_server "$DISK/log" taskset --cpu-list "${cpus[0]}" "$GRPC_LOAD" server "${shared[@]}"
  await_log "${SERVERS[0]}" "$DISK/log" "listening on "
  timeout $((seconds + 60)) taskset --cpu-list "${cpus[1]}" "$GRPC_LOAD" call "${shared[@]}" --request "$1" \
    --connect "$(sed -n 's/^listening on //p' "$DISK/log")" --connections "$4" --warm-up 300ms \
    --duration "${seconds}s"
  stop_servers
}

# measure_grpc REQUEST REPLY WINDOW: prints a report for each way of tuning it.
measure_grpc() {
  local waiting
  for waiting in --spin ''; do
    try_grpc "$@" 1 $waiting
    if (($3 > 1)); then
      try_grpc "$@" 4 $waiting
    elif (($1 + $2 > 65536)); then
      try_grpc "$@" 1 $waiting --large-buffers
    fi
  done
}

# measure_grpc_stream REQUEST REPLY: the same for one stream, in the direction whose size is not 0.
measure_grpc_stream() {
  local coalescing buffers
  for coalescing in --coalesce ''; do
    for buffers in --large-buffers ''; do try_grpc "$@" 1 1 --stream $coalescing $buffers; done
  done
}
