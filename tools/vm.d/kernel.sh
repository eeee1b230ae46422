# shellcheck shell=bash
# The guests' kernel and first file system.

# Debian 12's default, 6.1, has no RDMA FLUSH.
KERNEL_PACKAGE=linux-image-amd64
! grep -qx VERSION_CODENAME=bookworm /etc/os-release || KERNEL_PACKAGE=linux-image-6.12-amd64
readonly BOOT_MODULES=(9p 9pnet_virtio overlay crc32_generic rdma_rxe dummy virtio_net)
kernel=${XDG_CACHE_HOME:-$HOME/.cache}/flit/vm/$KERNEL_PACKAGE

# Downloads the package that KERNEL_PACKAGE stands for into the current directory.
download_kernel() {
  local package
  package=$(apt-cache depends $KERNEL_PACKAGE 2>/dev/null | awk '$1 == "Depends:" { print $2; exit }')
  [[ -n $package ]] && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"
}

download_kernel_or_update() {
  download_kernel || { update_package_lists && download_kernel; }
}

# Makes ./kernel from the package. What every boot needs is decompressed here, once, because an
# emulated processor takes seconds over it.
unpack_kernel() {
  local release offset length module
  dpkg-deb --extract ./*.deb .
  [[ -e lib ]] || ln --symbolic usr/lib lib
  release=$(ls lib/modules)
  depmod --basedir . "$release"
  mkdir -p kernel/boot-modules
  modprobe --config /dev/null --dirname . --set-version "$release" --show-depends --all \
    "${BOOT_MODULES[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >order
  while read -r module; do
    xz --decompress --stdout "$module" >"kernel/boot-modules/$(basename "$module" .xz)"
    basename "$module" .xz >>kernel/boot-modules/order
  done <order
  mv lib/modules kernel/modules

  # The x86 boot header says where the compressed kernel lies. Its last four bytes are its size.
  local image=boot/vmlinuz-$release
  read -r offset length < <(od -An -tu4 -j $((0x248)) -N 8 "$image")
  offset=$((offset + 512 * (1 + $(od -An -tu1 -j $((0x1f1)) -N 1 "$image"))))
  dd if="$image" iflag=skip_bytes,count_bytes skip=$offset count=$((length - 4)) bs=1M status=none |
    zstd --decompress --quiet -o kernel/vmlinux
}

# The kernel's directory appears whole or not at all, and only one run at a time works on it.
fetch_kernel() {
  [[ ! -d $kernel ]] || return 0
  mkdir -p "$(dirname "$kernel")" 2>/dev/null || true
  [[ -w $(dirname "$kernel") ]] ||
    die 125 "cannot write to $(dirname "$kernel"); outside any sandbox, run: tools/vm --prepare"
  (
    flock 9
    [[ ! -d $kernel ]] || exit 0
    rm -rf "$kernel.partial"
    mkdir "$kernel.partial"
    trap 'rm -rf "$kernel.partial"' EXIT
    cd "$kernel.partial" || exit
    step "Fetching $KERNEL_PACKAGE into $kernel" download_kernel_or_update ||
      die 125 "cannot download $KERNEL_PACKAGE; apt needs Debian's repositories, the security one included"
    unpack_kernel
    sync --file-system kernel
    mv kernel "$kernel"
  ) 9>"$kernel.lock"
}

# build_initramfs DIRECTORY: writes DIRECTORY/initramfs.
build_initramfs() {
  mkdir "$1/first"
  ln -s "$(command -v busybox)" "$kernel/boot-modules" "$FLIT_ROOT/tools/vm.d/"{init,guest} "$1/first"
  (cd "$1/first" && find -L . | cpio --create --dereference --format=newc --quiet) >"$1/initramfs"
}
