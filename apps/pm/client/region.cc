// The public methods of Region, which RegionState implements.

#include "flit/apps/pm/region.h"

#include <utility>

#include "flit/apps/pm/client/open_replicas.h"
#include "flit/apps/pm/client/region_state.h"
#include "flit/apps/pm/client/replica_set.h"
#include "flit/apps/support/later.h"
#include "flit/base/copy_bytes.h"

namespace flit::pm {
namespace {

using internal::Kind;
using internal::RegionState;

absl::Status WrongSize() { return absl::InternalError("the server's answer has the wrong size"); }

absl::Status CheckCanOpen(Endpoint& endpoint, const OpenOptions& options) {
  // An endpoint that a child of fork() has inherited refuses posts, and would abort in Connect.
  if (absl::Status usable = endpoint.mailbox().Post([] {}); !usable.ok()) return usable;
  if (options.timeout > Duration::zero()) return absl::OkStatus();
  return absl::InvalidArgumentError("the timeout must be more than zero");
}

Task<absl::StatusOr<Region>> OpenOne(Endpoint& endpoint, internal::Place place) {
  if (absl::Status status = CheckCanOpen(endpoint, place.options); !status.ok()) co_return status;
  const std::optional<uint64_t> if_epoch = place.options.if_epoch;
  const auto rule = if_epoch ? internal::EpochRule::kNextIfStill : internal::EpochRule::kNext;
  auto opening = internal::OpenLink(endpoint, place, rule, if_epoch.value_or(0));
  absl::StatusOr<internal::Link> link = co_await opening;
  if (!link.ok()) co_return link.status();
  auto starting = RegionState::Start(endpoint, *std::move(link), place.options, nullptr);
  co_return co_await starting;
}

Task<absl::StatusOr<Region>> OpenSeveral(Endpoint& endpoint, std::vector<std::string> addresses,
                                         std::string name, OpenOptions options) {
  if (absl::Status status = CheckCanOpen(endpoint, options); !status.ok()) co_return status;
  std::vector<internal::Place> places;
  places.reserve(addresses.size());
  for (std::string& address : addresses) places.emplace_back(std::move(address), name, options);
  auto opening = internal::OpenReplicas(endpoint, std::move(places));
  absl::StatusOr<internal::Link> link = co_await opening;
  if (!link.ok()) co_return link.status();
  auto replicas = std::dynamic_pointer_cast<internal::ReplicaSet>(link->pipe);
  auto starting = RegionState::Start(endpoint, *std::move(link), options, std::move(replicas));
  co_return co_await starting;
}

// Commits what has been pushed, and waits for it.
absl::Status Await(const RegionState& state) {
  return apps::Block<absl::Status>(state.endpoint, [&](auto done) {
    state.Commit([done](const absl::StatusOr<MsgBuf>& outcome) { done(outcome.status()); });
  });
}

void PushPersist(RegionState& state, std::span<const Range> ranges, FlushType type) {
  // Check every range first, so that one bad range leaves the others unwritten.
  for (const Range range : ranges) state.Mirrored(range);
  for (const Range range : ranges)
    state.PushWrite(range.offset, state.Mirrored(range)).IgnoreError();
  state.PushDrain(type);
}

void PushPersistAndVerify(RegionState& state, std::span<const Range> ranges) {
  PushPersist(state, ranges, FlushType::kPersistence);
  for (const Range range : ranges)
    state.PushSum(range, Kind::kVerify, Crc32c(state.Mirrored(range)));
}

}  // namespace

absl::StatusOr<Region> Region::Open(Endpoint& endpoint, std::string address, std::string name,
                                    const OpenOptions& options) {
  return endpoint.RunUntilDone(OpenOne(endpoint, {std::move(address), std::move(name), options}));
}

void Region::Open(Endpoint& endpoint, std::string address, std::string name,
                  const OpenOptions& options, Opened done) {
  apps::Deliver(endpoint, OpenOne(endpoint, {std::move(address), std::move(name), options}),
                std::move(done));
}

absl::StatusOr<Region> Region::OpenReplicated(Endpoint& endpoint,
                                              std::vector<std::string> addresses, std::string name,
                                              const OpenOptions& options) {
  return endpoint.RunUntilDone(
      OpenSeveral(endpoint, std::move(addresses), std::move(name), options));
}

void Region::OpenReplicated(Endpoint& endpoint, std::vector<std::string> addresses,
                            std::string name, const OpenOptions& options, Opened done) {
  apps::Deliver(endpoint, OpenSeveral(endpoint, std::move(addresses), std::move(name), options),
                std::move(done));
}

Region& Region::operator=(Region&& other) noexcept {
  Region replaced(std::move(other));
  state_.swap(replaced.state_);
  return *this;
}

Region::~Region() {
  if (state_ != nullptr) state_->Close({});
}

void Region::Close() {
  apps::Block<bool>(state_->endpoint, [&](auto done) { state_->Close([done] { done(true); }); });
}

const RegionInfo& Region::info() const { return state_->info; }
absl::Status Region::status() const { return state_->status(); }
uint64_t Region::queued_bytes() const { return state_->pipe->queued_bytes(); }

RegionStats Region::stats() const {
  RegionStats stats;
  state_->pipe->AddStatsTo(stats);
  return stats;
}

std::span<std::byte> Region::image() {
  return {state_->image.get(), state_->image == nullptr ? 0 : state_->info.range.length};
}

absl::Status Region::Flush(Range range) {
  return state_->PushWrite(range.offset, state_->Mirrored(range));
}

absl::Status Region::Write(uint64_t offset, std::span<const std::byte> bytes) {
  return state_->PushWrite(offset, bytes);
}

absl::Status Region::AtomicWrite(uint64_t offset, uint64_t value) {
  return state_->PushAtomicWrite(offset, value);
}

absl::Status Region::Drain(FlushType type) {
  state_->PushDrain(type);
  return Await(*state_);
}

void Region::Drain(FlushType type, Done done) {
  state_->PushDrain(type);
  state_->Finish(std::move(done));
}

absl::Status Region::Persist(std::span<const Range> ranges, FlushType type) {
  PushPersist(*state_, ranges, type);
  return Await(*state_);
}

void Region::Persist(std::span<const Range> ranges, FlushType type, Done done) {
  PushPersist(*state_, ranges, type);
  state_->Finish(std::move(done));
}

absl::Status Region::PersistAndVerify(std::span<const Range> ranges) {
  PushPersistAndVerify(*state_, ranges);
  return Await(*state_);
}

void Region::PersistAndVerify(std::span<const Range> ranges, Done done) {
  PushPersistAndVerify(*state_, ranges);
  state_->Finish(std::move(done));
}

absl::Status Region::Read(uint64_t offset, std::span<std::byte> into) {
  return apps::Block<absl::Status>(state_->endpoint, [&](auto done) { Read(offset, into, done); });
}

void Region::Read(uint64_t offset, std::span<std::byte> into, Done done) {
  const Range range = {offset, into.size()};
  if (!state_->Admit(internal::CheckWithin(info().range, range)))
    return state_->Finish(std::move(done));
  const auto status = std::make_shared<absl::Status>();
  internal::ForEachPiece(range, [&](Range piece, bool last) {
    state_->pipe->Push(internal::Operation::On(Kind::kRead, piece));
    state_->Commit(
        [state = state_, status, place = into.subspan(piece.offset - offset, piece.length),
         finish = last ? std::move(done) : Done()](absl::StatusOr<MsgBuf> bytes) mutable {
          status->Update(bytes.status());
          if (bytes.ok() && bytes->size() != place.size()) status->Update(WrongSize());
          if (status->ok()) flit::internal::CopyBytes(*bytes, place.data());
          state->Admit(*status);
          if (finish) finish(*status);
        });
  });
}

absl::StatusOr<uint32_t> Region::Checksum(Range range) {
  return apps::Block<absl::StatusOr<uint32_t>>(state_->endpoint,
                                               [&](auto done) { Checksum(range, done); });
}

void Region::Checksum(Range range, Function<void(absl::StatusOr<uint32_t>)> done) {
  state_->PushSum(range, Kind::kChecksum);
  state_->Commit([done = std::move(done)](absl::StatusOr<MsgBuf> sum) mutable {
    if (!done) return;
    if (!sum.ok()) return done(sum.status());
    if (sum->size() != sizeof(uint32_t)) return done(WrongSize());
    done(apps::LoadField<uint32_t>(sum->data()));
  });
}

absl::Status Region::Verify(Range range, uint32_t crc32c) {
  state_->PushSum(range, Kind::kVerify, crc32c);
  return Await(*state_);
}

void Region::Verify(Range range, uint32_t crc32c, Done done) {
  state_->PushSum(range, Kind::kVerify, crc32c);
  state_->Finish(std::move(done));
}

std::vector<ReplicaInfo> Region::replicas() const {
  return state_->replicas == nullptr ? std::vector<ReplicaInfo>() : state_->replicas->Describe();
}

absl::Status Region::Repair() {
  return apps::Block<absl::Status>(state_->endpoint, [&](auto done) { Repair(done); });
}

void Region::Repair(Done done) {
  if (state_->fork.inherited()) return state_->Finish(std::move(done));
  if (state_->replicas != nullptr) {
    return state_->Deliver(internal::RejoinReplicas(state_->replicas), std::move(done));
  }
  apps::DeferResult(
      state_->mailbox, std::move(done),
      absl::FailedPreconditionError("the region was not opened replicated, to write"));
}

}  // namespace flit::pm
