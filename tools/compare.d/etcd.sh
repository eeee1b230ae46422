# shellcheck shell=bash
# Durable PUTs: three members of etcd beside three nodes of flit-raft. Every measurement has a new
# cluster, and the machine to itself.

usage="usage: tools/compare etcd [OPTIONS]
  --dir DIRECTORY     on the disk to measure; /var/tmp
  --rounds COUNT      5
  --seconds COUNT     of each measurement; 3
  --connections LIST  how many to try to etcd's leader; the best of each round counts; 1,4"

WINDOW=64
TARGET_RATIO=10

# etcd syncs its log before it answers, whatever these say. They only make it do less else: collect
# garbage, write out the index that it can rebuild from the log, and warn of slow requests.
ETCD_ENVIRONMENT=(GOGC=800)
ETCD_TUNING=(
  --backend-batch-interval 1s
  --backend-batch-limit 100000
  --experimental-backend-bbolt-freelist-type map
  --experimental-warning-apply-duration 10s
)

# Sets `members` to the addresses for clients.
start_etcd() {
  local ports cluster=() id client peer
  mapfile -t ports < <(free_ports 6)
  members=()
  for id in 0 1 2; do
    members+=("127.0.0.1:${ports[id]}")
    cluster+=("m$id=http://127.0.0.1:${ports[id + 3]}")
  done
  for id in 0 1 2; do
    client=http://${members[id]} peer=${cluster[id]#*=}
    # etcd also takes flags, and proxies, from its environment.
    start_server "$DISK/data/m$id.log" env -i "${ETCD_ENVIRONMENT[@]}" "$etcd" "${ETCD_TUNING[@]}" \
      --name "m$id" --data-dir "$DISK/data/m$id" \
      --listen-client-urls "$client" --advertise-client-urls "$client" \
      --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
      --initial-cluster "$(IFS=, && echo "${cluster[*]}")" --initial-cluster-token "${DISK##*/}"
  done
  for id in 0 1 2; do
    await_log "${SERVERS[id]}" "$DISK/data/m$id.log" "ready to serve client requests"
  done
}

etcd_leader() {
  local member metrics
  for member in "${members[@]}"; do
    metrics=$(curl --disable --silent --noproxy '*' --max-time 10 "http://$member/metrics")
    if grep -qx 'etcd_server_is_leader 1' <<<"$metrics"; then echo "$member" && return; fi
  done
  die 1 "etcd has no leader"
}

# Leaves nothing of one measurement to be written out during the next.
clear_data() {
  rm -rf "$DISK/data"
  mkdir "$DISK/data"
  sync --file-system "$DISK"
}

# measure_etcd CONNECTIONS: sets `report`.
measure_etcd() {
  local leader members
  clear_data
  start_etcd
  leader=$(etcd_leader)
  report=$("$driver" put --connect "$leader" --connections "$1" --window $WINDOW \
    --duration "${seconds}s")
  [[ $(etcd_leader) == "$leader" ]] || die 1 "etcd's leader changed, which makes the run unfair"
  stop_servers
}

# Sets `report`.
measure_flit() {
  clear_data
  report=$("$flit" bench --transport udp --dir "$DISK/data" --window $WINDOW --duration "${seconds}s" \
    --keys 1000000 --key-size 16 --value-size 64 --json)
}

# print_row ROUND SYSTEM REPORT...: the medians of the reports.
print_row() {
  LC_ALL=C printf '%-7s %-22s %10.0f %10.0f %10.0f\n' "$1" "$2" "$(median_of puts_per_s "${@:3}")" \
    "$(median_of p50_us "${@:3}")" "$(median_of p99_us "${@:3}")"
}

run_rounds() {
  local round count report tries ours=() theirs=()
  printf '%-7s %-22s %10s %10s %10s\n' round system puts_per_s p50_us p99_us
  for ((round = 1; round <= rounds; ++round)); do
    tries=()
    for count in ${connections//,/ }; do
      measure_etcd "$count"
      print_row $round "etcd, connections: $count" "$report"
      tries+=("$report")
    done
    theirs+=("$(printf '%s\n' "${tries[@]}" | jq --slurp --compact-output 'max_by(.puts_per_s)')")
    measure_flit
    print_row $round flit-raft "$report"
    ours+=("$report")
  done
  print_row median "etcd, best of a round" "${theirs[@]}"
  print_row median flit-raft "${ours[@]}"
  print_ratio "$(median_of puts_per_s "${ours[@]}")" "$(median_of puts_per_s "${theirs[@]}")" \
    $TARGET_RATIO
}

compare() {
  local dir=/var/tmp rounds=5 seconds=3 connections=1,4 etcd driver flit
  read_options "dir rounds seconds connections" "$@"
  [[ "$rounds $seconds $connections" =~ ^$NUMBER\ $NUMBER\ $NUMBER(,$NUMBER)*$ ]] || die 2 "$usage"
  use_disk "$dir"

  require grpc
  require_needs curl=command:curl jq=command:jq
  etcd=$(unpack_package etcd-server)/usr/bin/etcd || die 1 "could not unpack etcd-server"
  flit=$(build_program flit-raft)
  driver=$(build_target //apps/compare:etcd-load)

  echo "$("$flit" --version); etcd $(env -i "$etcd" --version | sed -n 's/^etcd Version: //p')," \
    "through gRPC $(pkg-config --modversion grpc++)"
  echo "$(nproc) cores; $(df --output=fstype "$DISK" | tail -n 1) at $dir"
  echo "$WINDOW PUTs in flight, 16-byte keys over a million, 64-byte values, for $seconds s"
  run_rounds
}
