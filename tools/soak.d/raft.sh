# shellcheck shell=bash
# Overwrites a fixed set of keys on three durable nodes, whose disk and memory must stay bounded.

KEYS=100000
# A node grows until it has compacted its log a few times. The early tenths must cover that.
EARLY_TENTHS=3
LEAST_JUDGED=3000000
MOST_GROWTH_PERCENT=150

# Sets `peers`.
start_nodes() {
  local id
  peers=$(free_ports 3 | sed 's/^/127.0.0.1:/' | paste -sd,)
  for id in 0 1 2; do
    start_server "$DISK/$id.log" "$program" serve --id $id --peers "$peers" --dir "$DISK/$id" \
      --bootstrap
  done
  for id in 0 1 2; do await_log "${SERVERS[id]}" "$DISK/$id.log" "listening on "; done
}

# Raises `peaks`, in KiB: the three directories, then the three resident sets.
sample_nodes() {
  local id stored memory
  for id in 0 1 2; do
    # Compaction may remove a file while du is counting.
    stored=$(du -sk "$DISK/$id" 2>/dev/null | cut -f1) || true
    memory=$(awk '$1 == "VmRSS:" { print $2 }' "/proc/${SERVERS[id]}/status" 2>/dev/null) || true
    [[ -n $memory ]] || die 1 "node $id has ended: $(tail -n 5 "$DISK/$id.log")"
    ((stored <= peaks[id])) || peaks[id]=$stored
    ((memory <= peaks[id + 3])) || peaks[id + 3]=$memory
  done
}

# overwrite COUNT: sets `peaks`.
overwrite() {
  peaks=(0 0 0 0 0 0)
  start_server "$DISK/load.log" "$program" bench --connect "$peers" --count "$1" --keys $KEYS \
    --window 64
  while is_running "${SERVERS[3]}"; do
    sample_nodes
    sleep 0.05
  done
  local load=${SERVERS[3]}
  unset 'SERVERS[3]'
  wait "$load" || die 1 "the load failed: $(tail -n 5 "$DISK/load.log")"
  sample_nodes
}

# judge WHAT FIRST_COLUMN: any node may lead, so the greatest of the three stands for all.
judge() {
  local column early=0 late=0
  for column in $2 $(($2 + 1)) $(($2 + 2)); do
    ((early_peaks[column] <= early)) || early=${early_peaks[column]}
    ((late_peaks[column] <= late)) || late=${late_peaks[column]}
  done
  echo "$1: at most $((early / 1024)) MiB in the first $EARLY_TENTHS tenths, $((late / 1024)) MiB later"
  ((late * 100 <= early * MOST_GROWTH_PERCENT)) || grown+=("$1")
}

soak_raft() {
  local count=${1:-10000000}
  local program peers peaks early_peaks=(0 0 0 0 0 0) late_peaks=(0 0 0 0 0 0) grown=()
  local tenth column written=0
  # shellcheck disable=SC2154 # tools/soak sets it.
  [[ $count =~ ^[1-9][0-9]{1,14}$ ]] || die 2 "$usage"
  use_disk "${2:-/var/tmp}"
  # A copy, which later builds cannot replace.
  program=$(build_program flit-raft)
  cp "$program" "$DISK/flit-raft"
  program=$DISK/flit-raft
  start_nodes

  echo "Each node's peaks in each tenth of $count overwrites of $KEYS keys, in MiB"
  printf '%12s %9s %9s %9s %9s %9s %9s\n' overwrites disk{0,1,2} memory{0,1,2}
  for ((tenth = 1; tenth <= 10; ++tenth)); do
    overwrite $((count * tenth / 10 - written))
    written=$((count * tenth / 10))
    printf '%12s' $written
    for column in "${!peaks[@]}"; do
      printf ' %9s' $((peaks[column] / 1024))
      if ((tenth <= EARLY_TENTHS)); then
        ((peaks[column] <= early_peaks[column])) || early_peaks[column]=${peaks[column]}
      else
        ((peaks[column] <= late_peaks[column])) || late_peaks[column]=${peaks[column]}
      fi
    done
    echo
  done

  if ((count < LEAST_JUDGED)); then
    echo "No verdict: it takes $LEAST_JUDGED overwrites to tell filling up from growing."
    return
  fi
  judge disk 0
  judge memory 3
  ((${#grown[@]} == 0)) || die 1 "not bounded: ${grown[*]}"
}
