#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/rdma/ends.h"
#include "flit/transport/verbs/channel.h"
#include "flit/transport/verbs/persistence_verbs.h"

namespace flit::pm::internal {
namespace {

std::string WhyNotToTryNative(const verbs::Device& device, const Exposure& exposure,
                              const ClientTerms& client) {
  if (!client.why_not_native.empty()) return "the client " + client.why_not_native;
  const std::string own = verbs::WhyNoPersistenceVerbs(device);
  if (!own.empty()) return "the server " + own;
  return exposure.native ? "" : "the region is not exposed as persistent memory";
}

class ChannelTarget final : public Target {
 public:
  ChannelTarget(std::unique_ptr<verbs::Channel> channel, std::string why_not_native)
      : channel_(std::move(channel)), why_not_native_(std::move(why_not_native)) {}

  ~ChannelTarget() override { channel_->Close(); }

  absl::Status Open(const Exposure& exposure, const verbs::ChannelAddress& client) {
    auto region = channel_->Register(exposure.memory, access());
    if (!region.ok() && native()) {
      why_not_native_ = absl::StrCat("the server's device will not flush the region: ",
                                     region.status().message());
      region = channel_->Register(exposure.memory, access());
    }
    if (!region.ok()) return region.status();
    region_ = *std::move(region);
    offset_ = exposure.offset;
    return channel_->Connect(client, access()).status();
  }

  std::string Answer() const override {
    return ServerTerms{.channel = channel_->address(),
                       .native = native(),
                       .range = {offset_, region_->length},
                       .address = reinterpret_cast<uintptr_t>(region_->addr),
                       .key = region_->rkey}
        .Serialize();
  }

  std::string WhyNotNative() const override { return why_not_native_; }

 private:
  bool native() const { return why_not_native_.empty(); }
  verbs::PeerAccess access() const {
    return native() ? verbs::PeerAccess::kReadWriteFlush : verbs::PeerAccess::kReadWrite;
  }

  const std::unique_ptr<verbs::Channel> channel_;
  verbs::Owned<ibv_mr> region_;
  uint64_t offset_ = 0;
  std::string why_not_native_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> NewChannelTarget(
    const std::shared_ptr<const verbs::Device>& device, const Exposure& exposure,
    std::string_view offer) {
  const absl::StatusOr<ClientTerms> client = ClientTerms::Parse(offer);
  if (!client.ok()) return client.status();
  if (exposure.memory.empty()) return absl::InvalidArgumentError("the range is empty");
  auto channel = verbs::Channel::Create(device, {});
  if (!channel.ok()) return channel.status();
  auto target = std::make_unique<ChannelTarget>(*std::move(channel),
                                                WhyNotToTryNative(*device, exposure, *client));
  if (absl::Status status = target->Open(exposure, client->channel); !status.ok()) return status;
  return target;
}

}  // namespace flit::pm::internal
