# shellcheck shell=bash
# What every comparison uses.

# shellcheck disable=SC2034  # The peers' files use it.
NUMBER='[1-9][0-9]{0,3}'

# read_options "NAME..." WORD...: stores the word after each --NAME in the variable of that name.
# shellcheck disable=SC2154  # The peer's file sets usage.
read_options() {
  local names=" $1 " name
  shift
  while (($# > 0)); do
    if [[ $1 == -h || $1 == --help ]]; then echo "$usage" && exit; fi
    name=${1#--}
    [[ $# -ge 2 && $1 =~ ^--[a-z-]+$ && $names == *" $name "* ]] || die 2 "$usage"
    printf -v "${name//-/_}" %s "$2"
    shift 2
  done
}

# unpack_package PACKAGE: prints the root of its files. Installing a server would also start it.
unpack_package() (
  local root=${XDG_CACHE_HOME:-$HOME/.cache}/flit/peers/$1 partial
  local download=(apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1")
  if [[ ! -d $root ]]; then
    is_present command:apt-get || die 1 "unpack this system's equivalent of Debian's $1 in $root"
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
