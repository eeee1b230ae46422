// Turns the name of a typed method into its id.
#pragma once

#include <cstdint>
#include <string_view>

#include "flit/rpc/call.h"

namespace flit {

// The id of a typed method, from its full name, such as "shop.Cart.Add": 32-bit FNV-1a, modulo the
// first reserved id. Peers depend on it, so it never changes.
constexpr MethodId MethodIdOf(std::string_view full_name) {
  uint32_t hash = 0x811C'9DC5;
  for (const char byte : full_name) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x0100'0193;
  return hash % kFirstReservedMethod;
}

}  // namespace flit
