# shellcheck shell=bash
# For scripts that run servers of their own on loopback. Source it after common.sh.

SERVERS=()

# use_disk DIRECTORY: makes $DISK in it. At exit, the servers are ended and $DISK is removed.
use_disk() {
  [[ -d $1 ]] || die 2 "$1 is not a directory"
  case $(stat --file-system --format=%T "$1") in
    tmpfs | ramfs) die 2 "$1 is in memory, where a sync costs nothing; name a directory on a disk" ;;
  esac
  DISK=$(mktemp -d "$(readlink -f "$1")/flit.XXXXXX") || die 1 "cannot write in $1"
  trap 'stop_servers; rm -rf "$DISK"' EXIT
}

# free_ports COUNT: prints unused ports, a line each, from below the range that clients are given.
free_ports() {
  local port left=$1 used
  used=$(cat /proc/net/{tcp,udp}{,6} 2>/dev/null || true)
  for ((port = 20000 + RANDOM % 10000; left > 0; ++port)); do
    [[ $used != *$(printf ':%04X ' "$port")* ]] || continue
    echo "$port"
    left=$((left - 1))
  done
}

# start_server LOG COMMAND...
start_server() {
  : >"$1"
  "${@:2}" >>"$1" 2>&1 </dev/null &
  SERVERS+=($!)
}

is_running() {
  kill -0 "$1" 2>/dev/null
}

# await_log PID LOG TEXT: only a server's own word shows that it, and no other, has its port.
await_log() {
  local give_up=$((SECONDS + 60))
  until grep -qF "$3" "$2"; do
    if ! is_running "$1" || ((SECONDS > give_up)); then
      die 1 "a server did not start: $(tail -n 5 "$2")"
    fi
    sleep 0.05
  done
}

# Their data is about to be thrown away, so nothing is gained by asking politely.
stop_servers() {
  ((${#SERVERS[@]} > 0)) || return 0
  kill -KILL "${SERVERS[@]}" || true
  wait "${SERVERS[@]}" || true
  SERVERS=()
} 2>/dev/null
