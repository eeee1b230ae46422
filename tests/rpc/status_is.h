// A status with this code, whose message has this text in it.
#pragma once

#include <string>

#include "gmock/gmock.h"

namespace flit::testing {

MATCHER_P2(Is, code, text, "") {
  return arg.code() == code && arg.message().find(text) != std::string::npos;
}

}  // namespace flit::testing
