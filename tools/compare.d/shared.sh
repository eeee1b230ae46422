# shellcheck shell=bash
# What every comparison uses.

# unpack_package PACKAGE: prints the root of its files. Installing a server would also start it.
unpack_package() (
  local root=${XDG_CACHE_HOME:-$HOME/.cache}/flit/peers/$1 partial
  local download=(apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1")
  if [[ ! -d $root ]]; then
    is_debian_12 || die 1 "unpack this system's equivalent of Debian 12's $1 in $root"
    echo "Unpacking $1 in $root" >&2
    mkdir -p "${root%/*}" && partial=$(mktemp -d "$root.XXXXXX") && cd "$partial" || exit
    trap 'rm -rf "$partial"' EXIT
    { "${download[@]}" || { update_package_lists && "${download[@]}"; }; } >&2 &&
      dpkg-deb --extract ./*.deb files && mv -T files "$root" || exit
  fi
  echo "$root"
)

# Prints the first CPU of each core that this process may use.
one_cpu_a_core() {
  local cpu
  for cpu in $(lscpu --parse=CORE,CPU | awk -F, '!/^#/ && !seen[$1]++ { print $2 }'); do
    if taskset --cpu-list "$cpu" true 2>/dev/null; then echo "$cpu"; fi
  done
}

# median_of KEY REPORT...: each report is a JSON object.
median_of() {
  printf '%s\n' "${@:2}" | jq --slurp --arg key "$1" \
    'map(.[$key]) | sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2'
}

# print_ratio OURS THEIRS TARGET: for figures of which more is better.
print_ratio() {
  LC_ALL=C awk -v ours="$1" -v theirs="$2" -v target="$3" 'BEGIN {
    ratio = ours / theirs
    printf "ratio %.2f (target %s: %s)\n", ratio, target, (ratio >= target ? "met" : "missed")
  }'
}
