#include "flit/apps/pm/client/region_state.h"

#include <sys/mman.h>

#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::pm::internal {
namespace {

// Closes the region when the endpoint is destroyed, which destroys the tasks that are still
// waiting.
Task<> CloseWithEndpoint(std::shared_ptr<RegionState> state) {
  struct Closer {
    ~Closer() {
      state.stop_watching = nullptr;
      state.Close({}, absl::FailedPreconditionError("the region's endpoint has been destroyed"));
    }
    RegionState& state;
  };
  const Closer closer = {*state};
  const apps::Later<bool> closed;
  state->stop_watching = closed.Callback();
  co_await closed;
}

}  // namespace

void RegionState::Unmap::operator()(std::byte* memory) const { munmap(memory, bytes); }

Task<absl::StatusOr<Region>> RegionState::Start(Endpoint& endpoint, Link link, OpenOptions options,
                                                std::shared_ptr<ReplicaSet> replicas) {
  const Range range = link.info.range;
  Region region(MakeParentOwned<RegionState>(endpoint, endpoint.mailbox(), std::move(link.pipe),
                                             std::move(replicas), std::move(link.info),
                                             options.max_queued_bytes));
  endpoint.Spawn(CloseWithEndpoint(region.state_));
  if (!options.mirror || range.length == 0) co_return region;

  void* const memory =
      mmap(nullptr, range.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    co_return absl::ResourceExhaustedError(
        absl::StrCat("there is no memory for an image of ", range.length, " bytes"));
  }
  region.state_->image = {static_cast<std::byte*>(memory), Unmap{range.length}};
  const apps::Later<absl::Status> read;
  region.Read(range.offset, region.image(), read.Callback());
  const absl::Status status = co_await read;
  if (!status.ok()) co_return status;
  co_return region;
}

bool RegionState::AdmitWrite(Range range) {
  if (info.access != Access::kReadWrite) return Admit(ReadOnlyError());
  if (!Admit(CheckWithin(info.range, range))) return false;
  if (pipe->queued_bytes() + range.length <= max_queued_bytes) return true;
  return Admit(absl::ResourceExhaustedError(absl::StrCat(
      "more than ", max_queued_bytes, " bytes would wait to be written; drain more often")));
}

std::span<std::byte> RegionState::Mirrored(Range range) {
  if (image == nullptr)
    Admit(absl::FailedPreconditionError("the region was opened without `mirror`"));
  if (!Admit(CheckWithin(info.range, range))) return {};
  return {image.get() + (range.offset - info.range.offset), range.length};
}

absl::Status RegionState::PushWrite(uint64_t offset, std::span<const std::byte> bytes) {
  if (!AdmitWrite({offset, bytes.size()}) || bytes.empty()) return status();
  ForEachPiece({offset, bytes.size()}, [&](Range piece, bool /*last*/) {
    pipe->Push(Operation::Write(piece.offset, bytes.subspan(piece.offset - offset, piece.length)));
  });
  // The image is updated last, since `bytes` may overlap their destination.
  if (image != nullptr) {
    std::byte* const place = image.get() + (offset - info.range.offset);
    if (place != bytes.data()) std::memmove(place, bytes.data(), bytes.size());
  }
  return status();
}

absl::Status RegionState::PushAtomicWrite(uint64_t offset, uint64_t value) {
  const Range range = {offset, sizeof(value)};
  if (offset % sizeof(value) != 0) Admit(MisalignedError(offset));
  if (!AdmitWrite(range)) return status();
  if (image != nullptr) apps::StoreField(image.get() + (offset - info.range.offset), value);
  pipe->Push(Operation::On(Kind::kAtomicWrite, range, value));
  return status();
}

void RegionState::PushDrain(FlushType type) {
  if (info.access != Access::kReadWrite) Admit(ReadOnlyError());
  if (type != FlushType::kVisibility && info.durability == Durability::kNone)
    Admit(VolatileError());
  if (status().ok()) pipe->Push(Operation::Drain(type));
}

void RegionState::PushSum(Range range, Kind last, uint32_t expected) {
  if (!Admit(CheckWithin(info.range, range))) return;
  ForEachPiece(range, [&](Range piece, bool is_last) {
    pipe->Push(Operation::On(is_last ? last : Kind::kSumPart, piece, expected));
  });
}

void RegionState::Commit(Pipe::Completion done) const {
  if (fork.inherited()) {
    if (done) done(InheritedError());
    return;
  }
  if (refusal.ok()) return pipe->Commit(std::move(done));
  // The error still goes through the pipe, so that it completes after the accepted operations.
  pipe->Commit([error = refusal, done = std::move(done)](const auto&) mutable {
    if (done) done(error);
  });
}

void RegionState::Finish(Region::Done done) const {
  if (!done) return Commit({});
  Commit([done = std::move(done)](const absl::StatusOr<MsgBuf>& outcome) mutable {
    done(outcome.status());
  });
}

void RegionState::Close(Function<void()> done, const absl::Status& why) {
  if (!fork.inherited() && !std::exchange(closed, true)) {
    if (Function<void(bool)> stop = std::move(stop_watching)) stop(true);
    Function<void()> after = std::move(after_close);
    pipe->Close(why, std::move(done));
    if (after) after();
  } else if (done) {
    done();
  }
}

}  // namespace flit::pm::internal
