// The server's end: registers a writer's range, and connects to the client that made the offer.

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/rdma/ends.h"

namespace flit::pm::internal {
namespace {

std::string WhyNotToTryNative(const verbs::OneSidedPort& port, const Exposure& exposure,
                              const ClientTerms& client) {
  if (!client.why_not_native.empty()) return "the client " + client.why_not_native;
  const std::string own = port.WhyNoFlush();
  if (!own.empty()) return "the server " + own;
  return exposure.native ? "" : "the region is not exposed as persistent memory";
}

class RcTarget final : public Target {
 public:
  RcTarget(std::unique_ptr<verbs::RcConnection> connection, std::string why_not_native)
      : end_(std::move(connection)), why_not_native_(std::move(why_not_native)) {}

  absl::Status Open(const Exposure& exposure, const verbs::RcAddress& client) {
    absl::Status status = end_.Register(exposure.memory, access());
    if (!status.ok() && native()) {
      why_not_native_ =
          absl::StrCat("the server's device will not flush the region: ", status.message());
      status = end_.Register(exposure.memory, access());
    }
    if (!status.ok()) return status;
    memory_ = exposure.memory;
    offset_ = exposure.offset;
    return end_.Connect(client).status();
  }

  std::string Answer() const override {
    return ServerTerms{.connection = end_.address(),
                       .native = native(),
                       .range = {offset_, memory_.size()},
                       .address = reinterpret_cast<uintptr_t>(memory_.data()),
                       .key = end_.remote_key()}
        .Serialize();
  }

  std::string WhyNotNative() const override { return why_not_native_; }

 private:
  bool native() const { return why_not_native_.empty(); }
  verbs::PeerAccess access() const {
    return native() ? verbs::PeerAccess::kReadWriteFlush : verbs::PeerAccess::kReadWrite;
  }

  verbs::OneSidedEnd end_;
  std::span<std::byte> memory_;
  uint64_t offset_ = 0;
  std::string why_not_native_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> NewRcTarget(const verbs::OneSidedPort& port,
                                                    const Exposure& exposure,
                                                    std::string_view offer) {
  const absl::StatusOr<ClientTerms> client = ClientTerms::Parse(offer);
  if (!client.ok()) return client.status();
  if (exposure.memory.empty()) return absl::InvalidArgumentError("the range is empty");
  auto connection = port.NewConnection(/*depth=*/1, /*flushes=*/false);
  if (!connection.ok()) return connection.status();
  auto target = std::make_unique<RcTarget>(*std::move(connection),
                                           WhyNotToTryNative(port, exposure, *client));
  if (absl::Status status = target->Open(exposure, client->connection); !status.ok()) return status;
  return target;
}

}  // namespace flit::pm::internal
