// Switches on one of the bugs of plant.py.
#pragma once

#include <string_view>

namespace flit::testing {

inline std::string_view planted_bug;

}  // namespace flit::testing
