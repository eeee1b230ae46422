// Wraps a rig of the conformance suite, and gives both ends a key.
#pragma once

#include <memory>
#include <utility>

#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/rpc/security/test_keys.h"

namespace flit::testing {

class KeyedRig final : public Rig {
 public:
  static RigMaker Of(const RigMaker& plain) {
    return {plain.name + "_keyed", [plain] { return std::make_unique<KeyedRig>(plain.make()); }};
  }

  explicit KeyedRig(std::unique_ptr<Rig> plain) : plain_(std::move(plain)) {}

  EndpointOptions ServerOptions() override { return WithKey(plain_->ServerOptions()); }
  EndpointOptions ClientOptions() override { return WithKey(plain_->ClientOptions()); }
  void Idle() override { plain_->Idle(); }
  bool HasThreads() override { return plain_->HasThreads(); }

 private:
  static EndpointOptions WithKey(EndpointOptions options) {
    options.keys = KeysNumbered({1});
    return options;
  }

  const std::unique_ptr<Rig> plain_;
};

}  // namespace flit::testing
