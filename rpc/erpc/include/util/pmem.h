// Maps persistent memory. Programs also get libpmem's functions through this header.
#pragma once

#if __has_include(<libpmem.h>)
#include <libpmem.h>
#endif

#include <string>

#include "common.h"

namespace erpc {

// Maps the first `size` bytes of a devdax device or of a file, shared and writable, for good.
// Throws std::runtime_error, also for a file that is shorter.
uint8_t* map_devdax_file(const std::string& path, size_t size);

}  // namespace erpc
