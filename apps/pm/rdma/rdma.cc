#include "flit/apps/pm/rdma/rdma.h"

#include <utility>

#include "flit/apps/pm/protocol/inherited.h"
#include "flit/apps/pm/rdma/ends.h"

namespace flit::pm {
namespace {

class VerbsPort final : public Rdma {
 public:
  explicit VerbsPort(internal::verbs::OneSidedPort port) : port_(std::move(port)) {}

  absl::StatusOr<std::unique_ptr<internal::Initiator>> NewInitiator() override {
    if (fork.inherited()) return internal::InheritedError();
    return internal::NewRcInitiator(port_);
  }

  absl::StatusOr<std::unique_ptr<internal::Target>> Expose(const internal::Exposure& exposure,
                                                           std::string_view offer) override {
    if (fork.inherited()) return internal::InheritedError();
    return internal::NewRcTarget(port_, exposure, offer);
  }

  flit::internal::ForkWatch fork;

 private:
  const internal::verbs::OneSidedPort port_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Rdma>> OpenRdma(const VerbsOptions& options) {
  auto port = internal::verbs::OneSidedPort::Open(options);
  if (!port.ok()) return port.status();
  return internal::MakeParentOwned<VerbsPort>(*std::move(port));
}

}  // namespace flit::pm
