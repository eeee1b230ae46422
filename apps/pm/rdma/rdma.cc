#include "flit/apps/pm/rdma/rdma.h"

#include <utility>

#include "flit/apps/pm/protocol/inherited.h"
#include "flit/apps/pm/rdma/ends.h"

namespace flit::pm {
namespace {

class VerbsPort final : public Rdma {
 public:
  explicit VerbsPort(std::shared_ptr<internal::verbs::Device> device)
      : device_(std::move(device)) {}

  absl::StatusOr<std::unique_ptr<internal::Initiator>> NewInitiator() override {
    if (fork.inherited()) return internal::InheritedError();
    return internal::NewChannelInitiator(Refreshed());
  }

  absl::StatusOr<std::unique_ptr<internal::Target>> Expose(const internal::Exposure& exposure,
                                                           std::string_view offer) override {
    if (fork.inherited()) return internal::InheritedError();
    return internal::NewChannelTarget(Refreshed(), exposure, offer);
  }

  flit::internal::ForkWatch fork;

 private:
  // No thread watches the device, whose LID may have changed since the last channel was made.
  std::shared_ptr<const internal::verbs::Device> Refreshed() {
    device_->TakeEvents();
    return device_;
  }

  const std::shared_ptr<internal::verbs::Device> device_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Rdma>> OpenRdma(const VerbsOptions& options) {
  auto device = internal::verbs::Device::Open(options);
  if (!device.ok()) return device.status();
  return internal::MakeParentOwned<VerbsPort>(*std::move(device));
}

}  // namespace flit::pm
