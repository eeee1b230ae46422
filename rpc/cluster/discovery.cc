#include "flit/rpc/cluster/discovery.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/cluster/address_file.h"
#include "flit/transport/udp/socket_address.h"

namespace flit::internal {
namespace {

constexpr Duration kBetweenEarlyRefreshes = std::chrono::seconds(1);
constexpr Duration kBetweenFileReads = std::chrono::milliseconds(200);
constexpr Duration kShortestWaitForDns = std::chrono::milliseconds(1);

}  // namespace

Discovery::Discovery(Core& core, Replicas source, Duration refresh_interval,
                     Function<void(const Addresses*)> on_answer)
    : core_(core),
      source_(std::move(source)),
      refresh_interval_(refresh_interval),
      on_answer_(std::move(on_answer)),
      alarm_(core.client().context().timers, [this](Instant now) { Refresh(now); }) {}

absl::Status Discovery::Begin() {
  if (source_.source_ == Replicas::Source::kDns) {
    const absl::StatusOr<HostPort> name = ParsePeerAddress(source_.name_);
    if (!name.ok()) return name.status();
    name_ = *name;
  } else if (source_.source_ == Replicas::Source::kResolver) {
    if (!source_.resolver_) return absl::InvalidArgumentError("the resolver is empty");
  } else {
    last_read_ = source_.source_ == Replicas::Source::kFile ? ReadAddressFile(source_.name_)
                                                            : source_.addresses_;
    if (!last_read_.ok()) return last_read_.status();
    if (last_read_->empty()) return absl::InvalidArgumentError("the list of replicas is empty");
    if (absl::Status status = CheckAddresses(*last_read_); !status.ok()) return status;
    Publish(last_read_);
  }
  Refresh(core_.Now());
  return absl::OkStatus();
}

void Discovery::Stop() {
  is_stopped_ = true;
  query_.reset();
  alarm_.Stop();
}

void Discovery::RefreshSoon() {
  if (source_.source_ == Replicas::Source::kDns || source_.source_ == Replicas::Source::kResolver)
    alarm_.RingBy(asked_at_ + kBetweenEarlyRefreshes);
}

void Discovery::Refresh(Instant now) {
  if (source_.source_ == Replicas::Source::kDns) LookUp(now);
  if (source_.source_ == Replicas::Source::kFile) ReadFile(now);
  if (source_.source_ == Replicas::Source::kResolver) AskResolver(now);
}

void Discovery::LookUp(Instant now) {
  if (query_ == nullptr) {
    query_ = std::make_unique<NameQuery>(name_.host, NameServers());
    asked_at_ = now;
  }
  const std::optional<NameAnswer> answer = query_->Poll();
  // A look-up takes its next step only when asked.
  if (!answer) return alarm_.RingBy(now + std::max((now - asked_at_) / 8, kShortestWaitForDns));
  query_.reset();
  alarm_.RingBy(now + refresh_interval_);
  if (!answer->ok()) return Publish(answer->status());
  Addresses addresses;
  for (const Route& host : **answer) addresses.push_back(FormatRoute(WithPort(host, name_.port)));
  Publish(std::move(addresses));
}

// An editor may be halfway through writing the file, so a change counts once it has been read
// twice.
void Discovery::ReadFile(Instant now) {
  alarm_.RingBy(now + kBetweenFileReads);
  const absl::StatusOr<Addresses> earlier =
      std::exchange(last_read_, ReadAddressFile(source_.name_));
  if (earlier == last_read_) Publish(last_read_);
}

void Discovery::AskResolver(Instant now) {
  alarm_.RingBy(now + refresh_interval_);
  asked_at_ = now;
  if (std::exchange(awaits_resolver_, true)) return;
  const auto publish = [weak = weak_from_this(),
                        inbox = core_.inbox()](absl::StatusOr<Addresses> answer) {
    auto task = [weak, answer = std::move(answer)]() mutable {
      if (const std::shared_ptr<Discovery> self = weak.lock()) self->Publish(std::move(answer));
    };
    if (!inbox->inherited() && inbox->IsRunByThisThread()) return task();
    inbox->Post(std::move(task), Inbox::Sender::kApplication);
  };
  const std::shared_ptr<Discovery> alive = shared_from_this();  // The resolver may destroy the set.
  try {
    source_.resolver_(publish);
  } catch (...) {
    Publish(absl::InternalError(DescribeException("a resolver")));
  }
}

void Discovery::Publish(absl::StatusOr<Addresses> answer) {
  if (is_stopped_) return;
  awaits_resolver_ = false;
  const absl::Status status = answer.ok() ? CheckAddresses(*answer) : answer.status();
  const bool is_news = std::exchange(trouble_, status) != status;
  if (!status.ok()) {
    if (is_news) {
      core_.client().context().log.Write(
          LogLevel::kWarning, absl::StrCat("a set keeps its replicas, since ", status.message()),
          core_.Now());
    }
    return on_answer_(nullptr);
  }
  std::ranges::sort(*answer);
  if (addresses_ == *answer) return;
  addresses_ = *std::move(answer);
  on_answer_(&*addresses_);
}

}  // namespace flit::internal
