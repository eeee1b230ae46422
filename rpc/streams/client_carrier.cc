#include "flit/rpc/streams/client_carrier.h"

#include <algorithm>
#include <utility>

#include "flit/rpc/client/not_run.h"

namespace flit::internal {
namespace {

constexpr int kMostSmallExchanges = 8;
// On a short path, more than this in the large lane would only push the messages out of the caches.
constexpr size_t kLargeLaneBytes = 2 << 20;
// A message spends about three round trips in the lane, and this is enough for 100 Gb/s.
constexpr size_t kLargeLaneBytesPerNanosecond = 40;
constexpr size_t kLargeHeads = sizeof(wire::BatchHead) + sizeof(wire::RecordHead);
constexpr Duration kPatienceWithRefusals = std::chrono::seconds(1);
constexpr Duration kFirstExchangeBackoff = std::chrono::milliseconds(1);
constexpr Duration kLongestExchangeBackoff = std::chrono::milliseconds(200);

Duration PingInterval(const EndpointOptions& options, const wire::Parameters& agreed) {
  constexpr uint64_t kShortestLeaseUs = 1'000'000;
  const uint64_t patience_us = options.peer_timeout / std::chrono::microseconds(1);
  return std::chrono::microseconds(
      std::min(std::max(agreed.lease_us, kShortestLeaseUs) / 4, patience_us));
}

}  // namespace

ClientCarrier::ClientCarrier(Hub& hub, ClientSession& session, uint64_t id, Function<void()> forget)
    : Carrier(hub, id, std::max(session.agreed()->max_message, wire::kSmallestBatch)),
      session_(&session),
      forget_(std::move(forget)),
      ping_interval_(PingInterval(hub.core().options(), *session.agreed())),
      backoff_(kFirstExchangeBackoff),
      retry_alarm_(hub.timers(), [this](Instant) { Retry(); }),
      ping_alarm_(hub.timers(), [this](Instant now) { KeepAlive(now); }) {
  ping_alarm_.RingBy(hub.core().latest_poll() + ping_interval_);
}

void ClientCarrier::KeepAlive(Instant now) {
  if (session_ == nullptr) return;
  session_->PingIfQuietSince(now - ping_interval_ / 2);
  ping_alarm_.RingBy(now + ping_interval_);
}

void ClientCarrier::TakeHead(const wire::BatchHead& head, int exchanges_if_more) {
  hub_.QueueCarrier(*this);
  if (head.push != 0) Say({.type = wire::RecordType::kGotPush, .size = head.push});
  if ((head.flags & wire::kMoreSmall) != 0) asked_for_[kSmall] = exchanges_if_more;
  if ((head.flags & wire::kMoreLarge) != 0) asked_for_[kLarge] = exchanges_if_more;
  server_has_forgotten_ |= (head.flags & wire::kNoSuchCarrier) != 0;
}

void ClientCarrier::TakeRecords(std::span<const std::byte> records, const SharedBuf& batch) {
  if (!Unpack(records, batch)) BreakAll(MalformedAnswer(), /*tell_peer=*/true);
}

void ClientCarrier::Rebind() {
  asked_for_[kSmall] = 1;
  hub_.QueueCarrier(*this);
}

void ClientCarrier::Close(const absl::Status& error) {
  if (session_ == nullptr) return;
  // The queue keeps this alive, and its run ends the exchanges.
  hub_.QueueCarrier(*this);
  BreakAll(MaybeRun(error), /*tell_peer=*/false);
  session_ = nullptr;
  forget_();
}

void ClientCarrier::Run(StreamLock& /*lock*/) {
  if (session_ == nullptr) {
    StopTimers();
    retry_alarm_.Stop();
    ping_alarm_.Stop();
    for (const Exchange& exchange : exchanges_) hub_.core().client().CancelIfThere(exchange.call);
    return;
  }
  // An answer that is still to come may hold the last records that the server sent.
  if (server_has_forgotten_) {
    if (!exchanges_.empty()) return;
    return Close(absl::UnavailableError(session_->address() + " no longer has the stream"));
  }
  for (const Lane lane : {kSmall, kLarge}) {
    while (under_way_[lane] < MostUnderWay(lane) &&
           (asked_for_[lane] != 0 || (lane == kSmall ? has_small() : has_large()))) {
      asked_for_[lane] = std::max(asked_for_[lane] - 1, 0);
      ++under_way_[lane];
      const uint64_t stream = lane == kLarge && has_large() ? next_large_stream() : 0;
      Send(exchanges_.insert(exchanges_.end(),
                             {.lane = lane, .request = Pack(lane), .stream = stream}));
    }
  }
  if (stream_count() == 0 && exchanges_.empty()) Close(absl::OkStatus());
}

int ClientCarrier::MostUnderWay(Lane lane) const {
  if (lane == kSmall) return kMostSmallExchanges;
  const size_t bytes =
      std::max<size_t>(kLargeLaneBytes, kLargeLaneBytesPerNanosecond * session_->min_rtt().count());
  return static_cast<int>(std::clamp<size_t>(bytes / latest_large_bytes_, 2, 64));
}

Message ClientCarrier::Pack(Lane lane) {
  const wire::BatchHead head = {.carrier = id_, .flags = lane == kLarge ? wire::kLargeLane : 0};
  if (lane == kLarge && has_large()) {
    Message batch = PackLarge(head);
    latest_large_bytes_ = batch.size() - kLargeHeads;
    return batch;
  }
  BatchWriter batch(max_message_);
  if (lane == kSmall) PackSmall(batch);
  return batch.Finish(head, hub_.pool());
}

void ClientCarrier::Send(Exchanges::iterator exchange) {
  ClientCall& call = hub_.core().client().NewOwnCall(
      wire::kExchangeMethod, exchange->request, kNever,
      [self = std::static_pointer_cast<ClientCarrier>(shared_from_this()),
       exchange](absl::StatusOr<MsgBuf> answer) { self->OnAnswer(exchange, std::move(answer)); });
  exchange->call = IdOf(call);
  session_->StartExchange(call);
}

void ClientCarrier::OnAnswer(Exchanges::iterator exchange, absl::StatusOr<MsgBuf> answer) {
  const StreamLock lock = hub_.Lock();
  exchange->call = {};
  if (session_ == nullptr) return;
  if (answer.ok() && answer->size() < sizeof(wire::BatchHead)) answer = MalformedAnswer();
  if (!answer.ok()) return OnFailure(*exchange, answer.status());
  backoff_ = kFirstExchangeBackoff;
  --under_way_[exchange->lane];
  if (exchange->lane == kLarge && answer->size() > Outflow::kLargestCopied)
    latest_large_bytes_ = answer->size() - kLargeHeads;
  exchanges_.erase(exchange);
  const SharedBuf batch = std::move(*answer).Share();
  // Two for one, so that a server that has much to send soon has the whole lane.
  TakeHead(wire::Load<wire::BatchHead>(batch.data()), /*exchanges_if_more=*/2);
  TakeRecords(std::span(batch).subspan(sizeof(wire::BatchHead)), batch);
}

void ClientCarrier::OnFailure(Exchange& exchange, const absl::Status& error) {
  if (MayHaveRun(error)) {
    // Its answer may have held records of any of the streams.
    BreakAll(error, /*tell_peer=*/true);
  } else if (!absl::IsResourceExhausted(error) && !absl::IsAborted(error)) {
    return Close(error);
  }
  const Instant now = hub_.core().latest_poll();
  exchange.give_up_at = std::min(exchange.give_up_at, now + kPatienceWithRefusals);
  if (StreamEnd* stream = Find(exchange.stream); stream != nullptr && now >= exchange.give_up_at)
    stream->Break(MaybeRun(error), /*tell_peer=*/true);
  // The server may be counting on the exchange, but not on a message whose stream has ended.
  if (exchange.stream != 0 && !Has(exchange.stream)) {
    exchange.request =
        BatchWriter(max_message_).Finish({.carrier = id_, .flags = wire::kLargeLane}, hub_.pool());
  }
  retry_alarm_.RingBy(now + backoff_);
  backoff_ = std::min(2 * backoff_, kLongestExchangeBackoff);
}

void ClientCarrier::Retry() {
  const StreamLock lock = hub_.Lock();
  for (auto at = exchanges_.begin(); at != exchanges_.end() && session_ != nullptr; ++at) {
    if (at->call == CallId{}) Send(at);
  }
}

}  // namespace flit::internal
