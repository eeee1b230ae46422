#include "flit/tests/sim/bulk_play.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "flit/tests/rpc/pattern.h"

namespace flit::testing {
namespace {

constexpr size_t kWatchedCalls = 16;

uint64_t SourceSeed(uint64_t id) { return id + (uint64_t{1} << 40); }
uint64_t SinkSeed(uint64_t id) { return id + (uint64_t{2} << 40); }

}  // namespace

// Answers when the last transfer lets go of it.
struct BulkPlay::Serving {
  ~Serving() {
    if (request) status.ok() ? reply(std::move(request)) : std::move(request).Fail(status);
  }

  Request request;
  Function<void(Request)> reply;
  absl::Status status;
  bool answers_early = false;
};

std::unique_ptr<BulkPlay::Memory> BulkPlay::Expose(uint64_t id, Endpoint& endpoint,
                                                   CallOptions& options) {
  const uint32_t size = ledger_[id].bulk_size;
  const size_t least = 1 + size / 200;
  const std::array<size_t, 3> segments = {least + dice_.Scale(size + 1),
                                          least + dice_.Scale(size + 1),
                                          dice_.Chance(0.3) ? least + size : least};
  auto memory = std::make_unique<Memory>(size, segments);
  memory->source.Set(PatternOf(size, SourceSeed(id)));
  for (Scattered* each : {&memory->source, &memory->sink}) {
    if (dice_.Chance(0.4)) continue;
    const Pinning pinning = dice_.OneOf({Pinning::kWhole, Pinning::kOnDemand});
    memory->regions.push_back(endpoint.RegisterMemory(each->memory(), pinning).value());
  }
  options.bulk = {memory->source.As(BulkAccess::kRead), memory->sink.As(BulkAccess::kWrite)};
  return memory;
}

void BulkPlay::OnCompleted(uint64_t id, std::unique_ptr<Memory> memory, bool succeeded) {
  ledger_.Require(memory->source.GapsAreIntact() && memory->sink.GapsAreIntact(),
                  "a transfer wrote to a gap", id);
  ledger_.Require(HasPattern(memory->source.Get(), SourceSeed(id)), "readable memory changed", id);
  ledger_.Require(!succeeded || HasPattern(memory->sink.Get(), SinkSeed(id)),
                  "a call succeeded without what its handler pushed", id);
  ledger_.result.bulk_calls += succeeded ? 1 : 0;
  memory->regions.clear();
  memory->source.Blank();
  memory->sink.Blank();
  returned_.push_back(std::move(memory));
  CheckReturnedMemory(kWatchedCalls);
}

void BulkPlay::CheckReturnedMemory(size_t keep) {
  for (; returned_.size() > keep; returned_.pop_front()) {
    ledger_.Require(returned_.front()->sink.IsBlank(), "memory was written after its call ended");
  }
}

void BulkPlay::Serve(uint64_t id, Request request, Function<void(Request)> reply) {
  ledger_.Require(request.bulk_count() == 2 && request.bulk(1).size() == ledger_[id].bulk_size,
                  "a call's handles are not those that were sent", id);
  const auto serving = std::make_shared<Serving>();
  serving->answers_early = dice_.Chance(0.3);
  if (!serving->answers_early && dice_.Chance(0.3)) Trespass(id, request, serving);
  for (uint64_t pulls = dice_.Below(4); pulls != 0; --pulls) Pull(id, request, serving);
  Push(id, request, serving);
  if (serving->answers_early) {
    const BulkHandle sink = request.bulk(1);
    MsgBuf late = request.Copy("x");
    reply(std::move(request));
    sink.Push(0, std::move(late), [this, id](const absl::Status& status) {
      ledger_.Require(!status.ok(), "a handle outlived its call", id);
    });
  } else {
    serving->request = std::move(request);
    serving->reply = std::move(reply);
  }
}

void BulkPlay::Pull(uint64_t id, const Request& request, const std::shared_ptr<Serving>& serving) {
  const uint32_t size = ledger_[id].bulk_size;
  const size_t offset = dice_.Chance(0.5) ? 0 : dice_.Below(size + 1);
  const size_t length = dice_.Chance(0.5) ? size - offset : dice_.Below(size - offset + 1);
  request.bulk(0).Pull(offset, request.Allocate(length), [=, this](absl::StatusOr<MsgBuf> pulled) {
    serving->status.Update(pulled.status());
    if (!pulled.ok() || length == 0) return;
    const std::vector<std::byte> source = PatternOf(size, SourceSeed(id));
    ledger_.Require(
        pulled->size() == length && std::memcmp(pulled->data(), &source[offset], length) == 0,
        "a pull gave bytes that were never exposed", id);
  });
}

void BulkPlay::Push(uint64_t id, const Request& request, const std::shared_ptr<Serving>& serving) {
  const uint32_t size = ledger_[id].bulk_size;
  MsgBuf filled = request.Allocate(size);
  FillPattern(filled, SinkSeed(id));
  const SharedBuf all = std::move(filled).Share();
  const size_t most = 1 + size / dice_.OneOf({1, 1, 3, 50});
  for (size_t offset = 0; offset < size; offset += most) {
    const SharedBuf part = all.Slice(offset, most);
    const size_t prefix = dice_.Chance(0.2) ? dice_.Below(part.size()) : 0;
    BulkHandle::PushCallback done;
    if (!serving->answers_early)
      done = [serving](const absl::Status& s) { serving->status.Update(s); };
    request.bulk(1).Push(offset, {request.Copy(part.Slice(0, prefix)), part.Slice(prefix)},
                         std::move(done));
  }
}

void BulkPlay::Trespass(uint64_t id, const Request& request,
                        const std::shared_ptr<Serving>& serving) {
  // The answer waits for these, which would otherwise fail the call.
  const auto refused = [this, id, serving](const auto& result) {
    ledger_.Require(!result.ok(), "a transfer that is not allowed succeeded", id);
  };
  request.bulk(0).Push(0, request.Copy("x"), refused);
  request.bulk(1).Pull(0, request.Allocate(1), refused);
  request.bulk(1).Push(ledger_[id].bulk_size, request.Copy("x"), refused);
  request.bulk(2).Pull(0, request.Allocate(1), refused);
}

}  // namespace flit::testing
