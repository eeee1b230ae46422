#include "flit/rpc/client/connector.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "flit/transport/address.h"

namespace flit::internal {

namespace {

// Programs that are started together come up a little apart, so a new session gives its server
// time.
constexpr Duration kTimeToStart = std::chrono::milliseconds(500);
// With keys, a server that is there gets the time to outrun a forged report.
constexpr Duration kTimeToDisprove = std::chrono::milliseconds(20);

}  // namespace

Connector::Connector(ClientContext& client, uint32_t index, std::string address)
    : client_(client), index_(index), address_(std::move(address)) {
  if (address_.find(',') != std::string::npos) rail_addresses_ = SplitAddresses(address_);
}

absl::Status Connector::Attempt(Instant now) {
  if (now < handshake_->due()) return absl::OkStatus();
  if (absl::Status status = handshake_->Attempt(addresses(), now); !status.ok()) return status;
  if (handshake_->IsRefused()) return handshake_->refusal();
  return has_timed_out() ? WithDetails(NoAnswer()) : absl::OkStatus();
}

void Connector::AskWhetherLost(const wire::Parameters& connection, Instant now) {
  if (!handshake_) {
    handshake_ =
        std::make_unique<ClientHandshake>(client_.handshakes, client_.rails, client_.stats.drops,
                                          index_, wire::ThreadOf(connection.token), connection);
  }
  if (now >= handshake_->due()) handshake_->Attempt(addresses(), now).IgnoreError();
}

bool Connector::HasBounced() const {
  const Duration patience = !round_trip_                           ? kTimeToStart
                            : client_.handshakes.crypto != nullptr ? kTimeToDisprove
                                                                   : Duration();
  return handshake_->HasBounced() && handshake_->waited() >= patience;
}

absl::Status Connector::Bounced() const {
  return WithDetails(absl::UnavailableError(
      (handshake_->met_closed_port() ? "nothing listens at " : "the network has no way to ") +
      address_));
}

absl::Status Connector::NoAnswer() const {
  return absl::UnavailableError(
      absl::StrCat("no answer from ", address_, " for ",
                   absl::FormatDuration(absl::FromChrono(client_.options.peer_timeout))));
}

absl::Status Connector::WithDetails(const absl::Status& status) const {
  if (!handshake_) return status;
  std::string text(status.message());
  if (const std::string tried = handshake_->AddressesTried(); !tried.empty() && tried != address_)
    absl::StrAppend(&text, " (tried ", tried, ")");
  if (!handshake_->refusal().ok()) absl::StrAppend(&text, ": ", handshake_->refusal().message());
  return {status.code(), text};
}

}  // namespace flit::internal
