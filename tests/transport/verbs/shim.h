// Makes Soft-RoCE behave as other devices do. It takes the place of some functions of libibverbs in
// the program that links it.
#pragma once

#include <cstddef>
#include <span>

namespace flit::testing {

struct Quirks {
  bool resets_to_error = false;
  bool omits_window_flag = false;
  bool lacks_windows = false;
  bool binds_as_type_1 = false;
  bool lacks_datagrams = false;
  bool is_efa = false;
  // This memory can be registered only for paging on demand, as on a file system with DAX.
  std::span<std::byte> dax = {};
};

inline constexpr Quirks kIrdma = {
    .resets_to_error = true, .omits_window_flag = true, .binds_as_type_1 = true};
inline constexpr Quirks kBnxt = {.lacks_windows = true};

// For the devices that are opened from now on.
void SetQuirks(const Quirks& quirks);

}  // namespace flit::testing
