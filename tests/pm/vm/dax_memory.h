#pragma once

#include <cstddef>
#include <span>

namespace flit::testing {

inline constexpr char kDaxDevice[] = "/dev/dax0.0";

// All of the guest's NVDIMM, mapped until the process ends.
std::span<std::byte> DaxMemory();

}  // namespace flit::testing
