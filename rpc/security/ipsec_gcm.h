// AES-256-GCM from Intel's IPsec library, which is several times quicker than OpenSSL's on small
// packets, and on large ones too where the processor has vector AES instructions.
#pragma once

#include <memory>

#include "flit/rpc/security/primitives.h"

namespace flit::internal::security {

// The library is loaded at run time, so that no program has to link it or have it installed. This
// is true if the host has the version that Flit was built against, and a processor that suits it.
bool HasIpsecGcm();

// Requires HasIpsecGcm().
std::unique_ptr<AnyGcm> NewIpsecGcm();
// Starts loading the parts of such an object that a small packet needs. It may be null.
void PrefetchIpsecGcm(const AnyGcm* gcm);

}  // namespace flit::internal::security
