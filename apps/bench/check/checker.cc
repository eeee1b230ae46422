#include "flit/apps/bench/check/checker.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/workload/payload.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/stop_signal.h"

namespace flit::bench {
namespace {

constexpr std::byte kPoison{0xa5};
constexpr size_t kMostPoisoned = 16;
constexpr Duration kLongestNap = std::chrono::milliseconds(100);
constexpr Duration kBufferReturnTime = std::chrono::seconds(5);

struct KindFacts {
  MethodId method;
  const char* name;
};
constexpr KindFacts kKinds[] = {{kEcho, "an echo"},
                                {kCheckedSink, "a request"},
                                {kFilledSource, "a reply"},
                                {kCheckedBulkSink, "a bulk read"},
                                {kFilledBulkSource, "a bulk write"}};

bool IsReceiptFor(std::span<const std::byte> reply, size_t size, uint64_t call) {
  uint64_t key = 0;
  FillPayload(std::as_writable_bytes(std::span(&key, 1)).first(std::min(size, sizeof(key))), call);
  const std::optional<SinkReceipt> receipt = FromBytes<SinkReceipt>(reply);
  return receipt && receipt->size == size && receipt->matches_key != 0 && receipt->key == key;
}

}  // namespace

size_t Checker::RandomSize(size_t most) {
  return 1 + Random(std::max<size_t>(most >> Random(std::bit_width(most)), 1));
}

void Checker::RunOnce(Duration longest) {
  endpoint_.RunOnce(longest);
  if (apps::StopRequested()) Fail(absl::CancelledError("interrupted"));
}

void Checker::Idle(Duration time) {
  for (const Instant until = Instant::clock::now() + time;
       status_.ok() && Instant::clock::now() < until;)
    RunOnce(until - Instant::clock::now());
}

void Checker::Start(Kind kind, size_t size, size_t window, int cancel_after) {
  while (under_way_ >= window && status_.ok()) RunOnce(kLongestNap);
  if (!status_.ok()) return;
  const Call call = {kind, size, random_(), cancel_after >= 0};
  const bool sends = kind != Kind::kReply && kind != Kind::kBulkReply;
  const bool is_bulk = kind == Kind::kBulkRequest || kind == Kind::kBulkReply;
  MsgBuf payload = sends || is_bulk ? endpoint_.Allocate(size) : MsgBuf();
  if (sends) FillPayload(payload, call.number);
  MsgBuf request = sends ? MsgBuf() : session_.Copy(BytesOf(SourceRequest{size, call.number}));
  CallOptions options;
  if (is_bulk) options.bulk = {sends ? Bulk::Readable(payload) : Bulk::Writable(payload)};
  if (sends && !is_bulk) std::swap(request, payload);

  ++under_way_;
  const CallId id = session_.Call(
      kKinds[static_cast<int>(kind)].method, std::move(request), std::move(options),
      [this, call, exposed = std::move(payload)](const absl::StatusOr<MsgBuf>& reply) mutable {
        OnReply(call, reply, std::move(exposed));
      });
  for (int polls = 0; polls < cancel_after; ++polls) endpoint_.Poll();
  if (call.may_be_cancelled) session_.Cancel(id);
}

void Checker::OnReply(const Call& call, const absl::StatusOr<MsgBuf>& reply, MsgBuf exposed) {
  --under_way_;
  const auto fail = [&](absl::StatusCode code, absl::string_view what) {
    Fail(absl::Status(code, absl::StrCat(kKinds[static_cast<int>(call.kind)].name, " of ",
                                         call.size, " bytes ", what)));
  };
  if (call.may_be_cancelled && absl::IsCancelled(reply.status())) {
    ++cancelled_calls_;
    std::ranges::fill(std::span<std::byte>(exposed), kPoison);
    if (poisoned_.size() == kMostPoisoned) CheckPoisonedMemory();
    if (call.kind == Kind::kBulkReply) poisoned_.push_back(std::move(exposed));
    return;
  }
  if (!reply.ok())
    return fail(reply.status().code(), absl::StrCat("failed: ", reply.status().message()));
  const std::span<const std::byte> got = call.kind == Kind::kBulkReply ? exposed : *reply;
  const bool is_right = call.kind == Kind::kRequest || call.kind == Kind::kBulkRequest
                            ? IsReceiptFor(got, call.size, call.number)
                            : got.size() == call.size && IsPayloadOf(got, call.number);
  if (!is_right) return fail(absl::StatusCode::kDataLoss, "arrived with wrong bytes");
  ++verified_calls_;
  verified_bytes_ += call.size;
}

void Checker::CheckPoisonedMemory() {
  for (const MsgBuf& memory : std::exchange(poisoned_, {})) {
    const std::span<const std::byte> bytes = memory;
    if (std::ranges::count(bytes, kPoison) != std::ssize(bytes))
      Fail(absl::DataLossError("memory was written after its call had been cancelled"));
  }
}

void Checker::Finish() {
  while (under_way_ != 0 && status_.ok()) RunOnce(kLongestNap);
  if (!poisoned_.empty()) Idle(kLongestNap);
  CheckPoisonedMemory();
  const Instant give_up = Instant::clock::now() + kBufferReturnTime;
  while (endpoint_.stats().buffers_in_use != 0 && status_.ok()) {
    RunOnce(std::chrono::milliseconds(1));
    if (Instant::clock::now() > give_up)
      Fail(absl::InternalError("the device has not given back the buffers that it sent from"));
  }
}

}  // namespace flit::bench
