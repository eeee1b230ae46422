# shellcheck shell=bash
# One gRPC client calls a gRPC server, and a Flit server behind flit-gateway. The client has one core.
# The gRPC server has another, which the gateway and the Flit server must share.

usage="usage: tools/compare gateway [OPTIONS]
  --rounds COUNT   5
  --seconds COUNT  of each measurement; 3"

TARGET_RATIO=0.7

# serve COMMAND...: starts it on the servers' core, and sets `address`.
serve() {
  local log=$DISK/log${#SERVERS[@]}
  start_server "$log" taskset --cpu-list "${cpus[0]}" "$@"
  await_log "${SERVERS[-1]}" "$log" "listening on "
  address=$(sed -n 's/^listening on //p' "$log")
}

# load BYTES WINDOW: prints the best report of one connection and of four.
load() {
  local connections
  for connections in 1 4; do
    ((connections <= $2)) || continue
    timeout $((seconds + 60)) taskset --cpu-list "${cpus[1]}" "$driver" call --connect "$address" --request "$1" \
      --reply "$1" --window "$2" --connections $connections --warm-up 300ms --duration "${seconds}s"
  done | jq --slurp --compact-output 'max_by(.calls_per_s)'
}

compare_at() {
  local round address direct=() through=()
  for ((round = 1; round <= rounds; ++round)); do
    serve "$driver" server --reply "$1" --window "$2"
    direct+=("$(load "$@")")
    stop_servers
    serve "$driver" flit-server --reply "$1"
    serve "$gateway" --listen 127.0.0.1:0 --connect "$address" --proto "$DISK/compare.proto"
    through+=("$(load "$@")")
    stop_servers
  done
  local ours theirs
  ours=$(median_of calls_per_s "${through[@]}")
  theirs=$(median_of calls_per_s "${direct[@]}")
  LC_ALL=C printf '%8s %9s %10.0f %10.0f  ' "$1" "$2" "$theirs" "$ours"
  print_ratio "$ours" "$theirs" $TARGET_RATIO
}

compare() {
  local rounds=5 seconds=3 cpus driver gateway
  read_options "rounds seconds" "$@"
  [[ "$rounds $seconds" =~ ^$NUMBER\ $NUMBER$ ]] || die 2 "$usage"
  mapfile -t cpus < <(one_cpu_a_core)
  ((${#cpus[@]} >= 2)) || die 1 "this needs two cores"
  use_disk /var/tmp
  require_needs jq=command:jq
  gateway=$(build_program flit-gateway)
  driver=$(build_target //apps/compare:grpc-load)
  echo 'syntax = "proto3"; package flit; message Bytes {} service Compare { rpc Call(Bytes) returns (Bytes); }' \
    >"$DISK/compare.proto"

  echo "$("$gateway" --version); gRPC $(pkg-config --modversion grpc++); calls a second, as medians of $rounds rounds"
  printf '%8s %9s %10s %10s\n' bytes 'in flight' direct gateway
  compare_at 32 64
  compare_at 32 1
  compare_at 64KiB 16
  compare_at 1MiB 4
}
