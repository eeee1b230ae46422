#include "flit/tests/pm/vm/dax_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace flit::testing {

std::span<std::byte> DaxMemory() {
  static const std::span<std::byte> memory = [] {
    size_t size = 0;
    std::ifstream("/sys/bus/dax/devices/dax0.0/size") >> size;
    const int device = open(kDaxDevice, O_RDWR | O_CLOEXEC);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
    if (start == MAP_FAILED) {
      std::perror(kDaxDevice);
      std::abort();
    }
    close(device);
    return std::span(static_cast<std::byte*>(start), size);
  }();
  return memory;
}

}  // namespace flit::testing
