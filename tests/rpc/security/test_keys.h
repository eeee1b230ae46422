// Numbered keys for tests. Key n is named "kn".
#pragma once

#include <array>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string>

#include "flit/rpc/security/keyring.h"

namespace flit::testing {

inline void AddKey(const Keyring& keyring, int number) {
  std::array<std::byte, Keyring::kKeyBytes> key{};
  std::memcpy(key.data(), &number, sizeof(number));
  if (!keyring.Add("k" + std::to_string(number), key).ok()) std::abort();
}

inline Keyring KeysNumbered(std::initializer_list<int> numbers) {
  const Keyring keyring;
  for (const int number : numbers) AddKey(keyring, number);
  return keyring;
}

}  // namespace flit::testing
