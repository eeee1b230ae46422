#include "flit/rpc/context/interceptor.h"

#include <array>
#include <atomic>

namespace flit::internal {
namespace {

// A hash table that only grows. It has no lock, which a fork() could leave held.
struct NamedMethod {
  MethodId id;
  const char* name;
  const NamedMethod* next;
};
constinit std::array<std::atomic<const NamedMethod*>, 256> named_methods = {};

}  // namespace

bool NameMethod(MethodId id, const char* name) {
  std::atomic<const NamedMethod*>& bucket = named_methods[id % named_methods.size()];
  auto* added = new NamedMethod{id, name, bucket.load()};
  while (!bucket.compare_exchange_weak(added->next, added)) {
  }
  return true;
}

std::string_view NameOfMethod(MethodId id) {
  for (const NamedMethod* at = named_methods[id % named_methods.size()]; at != nullptr;
       at = at->next) {
    if (at->id == id) return at->name;
  }
  return {};
}

}  // namespace flit::internal
