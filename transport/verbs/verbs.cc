#include "flit/transport/verbs/verbs.h"

#include <utility>

#include "flit/transport/registry.h"
#include "flit/transport/verbs/verbs_transport.h"

namespace flit {

absl::Status RegisterVerbs(const VerbsOptions& options) {
  if (absl::Status free = internal::CheckTransportName(options.name); !free.ok()) return free;
  auto adapter = internal::verbs::Adapter::Open(options);
  if (!adapter.ok()) return adapter.status();
  return internal::RegisterTransport(options.name,
                                     internal::verbs::VerbsFactory(*std::move(adapter)));
}

}  // namespace flit
