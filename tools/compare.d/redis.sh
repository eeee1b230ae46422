# shellcheck shell=bash
# GETs: Redis over TCP beside flit-masstree over kernel UDP. Each has the same keys, one CPU for its
# server and another for its client, and a new server for every round.

usage="usage: tools/compare redis [OPTIONS]
  --rounds COUNT      5
  --seconds COUNT     of each measurement; 3
  --connections LIST  among how many to share Redis's 64 GETs; the best of each round counts; 1,2,4"

WINDOW=64
KEYS=1000000
TARGET_RATIO=2

# Sets `port`. Redis stores nothing on disk, and may use hugepages, as the tree does.
start_redis() {
  port=$(free_ports 1)
  start_server "$DISK/log" taskset --cpu-list "${cpus[0]}" env MALLOC_CONF=thp:always \
    "$DISK/redis-server" --bind 127.0.0.1 --port "$port" --dir "$DISK" --save '' --appendonly no \
    --disable-thp no --latency-tracking no --slowlog-log-slower-than -1
  await_log "${SERVERS[0]}" "$DISK/log" "Ready to accept connections"
}

# print_row ROUND SYSTEM REPORT...: the median of the reports.
print_row() {
  LC_ALL=C printf '%-7s %-24s %10.0f\n' "$1" "$2" "$(median_of operations_per_s "${@:3}")"
}

run_rounds() {
  local round count port report tries ours=() theirs=()
  printf '%-7s %-24s %10s\n' round system gets_per_s
  for ((round = 1; round <= rounds; ++round)); do
    tries=()
    start_redis
    for count in ${connections//,/ }; do
      report=$(taskset --cpu-list "${cpus[1]}" "$driver" get --port "$port" --keys $KEYS \
        --connections "$count" --window $WINDOW --duration "${seconds}s")
      print_row $round "Redis, $count x pipeline $((WINDOW / count))" "$report"
      tries+=("$report")
    done
    stop_servers
    theirs+=("$(printf '%s\n' "${tries[@]}" | jq --slurp --compact-output 'max_by(.operations_per_s)')")
    report=$(taskset --cpu-list "${cpus[0]},${cpus[1]}" "$flit" bench --transport udp --workload get --keys $KEYS \
      --window $WINDOW --duration "${seconds}s" --json)
    print_row $round flit-masstree "$report"
    ours+=("$report")
  done
  print_row median "Redis, best of a round" "${theirs[@]}"
  print_row median flit-masstree "${ours[@]}"
  print_ratio "$(median_of operations_per_s "${ours[@]}")" \
    "$(median_of operations_per_s "${theirs[@]}")" $TARGET_RATIO
}

compare() {
  local rounds=5 seconds=3 connections=1,2,4 cpus driver flit
  read_options "rounds seconds connections" "$@"
  [[ "$rounds $seconds $connections" =~ ^$NUMBER\ $NUMBER\ $NUMBER(,$NUMBER)*$ ]] || die 2 "$usage"
  mapfile -t cpus < <(one_cpu_a_core)
  ((${#cpus[@]} >= 2)) || die 1 "this needs two cores"
  use_disk /var/tmp

  # Debian's redis-server is this link, and a service that would start.
  require_needs jq=command:jq redis-tools=command:redis-check-rdb
  ln -s "$(command -v redis-check-rdb)" "$DISK/redis-server"
  flit=$(build_program flit-masstree)
  driver=$(build_target //apps/compare:redis-load)

  echo "$("$flit" --version); $("$DISK/redis-server" --version | cut -d ' ' -f 1-3)"
  echo "$WINDOW GETs in flight, even over $KEYS 8-byte keys with 8-byte values, for $seconds s"
  run_rounds
}
