#include "flit/transport/verbs/connection/work_queue.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"
#include "flit/transport/verbs/connection/persistence_verbs.h"

namespace flit::internal::verbs {
namespace {

// A long chain is signaled at intervals, so that its entries and buffers are reused before it ends.
constexpr uint32_t kMostUnsignaled = 32;
constexpr uint64_t kMostUnsignaledBytes = 128 << 10;

bool IsPersistenceVerb(const Work& work) {
  return work.verb == Work::Verb::kFlush || work.verb == Work::Verb::kAtomicWrite;
}

ibv_sge PieceOf(Work& work) {
  if (work.verb == Work::Verb::kWriteWord) {
    return {.addr = reinterpret_cast<uintptr_t>(&work.word), .length = sizeof(work.word)};
  }
  return {reinterpret_cast<uintptr_t>(work.local), work.length, work.local_key};
}

bool IsWindowVerb(const Work& work) {
  return work.verb == Work::Verb::kBind || work.verb == Work::Verb::kUnbind;
}

ibv_send_wr WindowRequestFor(const Work& work, uint64_t number) {
  ibv_send_wr request = {.wr_id = number};
  if (work.verb == Work::Verb::kUnbind) {
    request.opcode = IBV_WR_LOCAL_INV;
    request.invalidate_rkey = work.remote_key;
    return request;
  }
  const unsigned access = work.writable ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
  request.opcode = IBV_WR_BIND_MW;
  request.bind_mw = {work.window,
                     work.remote_key,
                     {work.region, reinterpret_cast<uintptr_t>(work.local), work.length, access}};
  return request;
}

ibv_send_wr RequestFor(const Work& work, ibv_sge& piece, uint64_t number) {
  if (IsWindowVerb(work)) return WindowRequestFor(work, number);
  ibv_send_wr request = {
      .wr_id = number,
      .sg_list = &piece,
      .num_sge = 1,
      .opcode = work.verb == Work::Verb::kRead ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE};
  if (work.verb == Work::Verb::kWriteWord) request.send_flags |= IBV_SEND_INLINE;
  if (work.fenced) request.send_flags |= IBV_SEND_FENCE;
  request.wr.rdma = {work.remote_address, work.remote_key};
  return request;
}

}  // namespace

bool WorkQueue::Add(const Work& work) {
  // Soft-RoCE ignores a FLUSH that it has already done, so if the answer is lost it is resent for
  // ever. The acknowledgement of an empty WRITE behind it covers both, and is always repeated.
  const bool chased = soft_roce_ && work.verb == Work::Verb::kFlush;
  if (added_ - completed_ + (chased ? 2 : 1) > depth_) return false;
  if (work.takes_read_slot()) {
    if (in_read_slots_.size() == read_slots_) return false;
    // When Soft-RoCE resends fenced work, it waits even for the READs behind it, and so for ever.
    if (soft_roce_ && work.verb != Work::Verb::kFlush && last_fenced_ > completed_) return false;
    in_read_slots_.push_back(added_ + 1);
  }
  ++added_;
  if (work.fenced) last_fenced_ = added_;
  unsent_.push_back(work);
  return !chased || Add({.remote_address = work.remote_address, .remote_key = work.remote_key});
}

// Every provider has ibv_post_send, but the persistence verbs exist only in the newer interface.
absl::Status WorkQueue::Send() {
  int error = 0;
  for (std::span<Work> rest = unsent_; !rest.empty() && error == 0;) {
    const uint64_t number = added_ - rest.size() + 1;
    const size_t ordinary = std::ranges::find_if(rest, IsPersistenceVerb) - rest.begin();
    error = ordinary == 0 ? PostPersistenceVerb(pair_, rest.front(), number)
                          : PostChain(rest.first(ordinary), number);
    rest = rest.subspan(std::max<size_t>(ordinary, 1));
  }
  unsent_.clear();
  return error == 0 ? absl::OkStatus() : SystemError(error, "cannot post RDMA work");
}

int WorkQueue::PostChain(std::span<Work> chain, uint64_t first_number) {
  requests_.resize(chain.size());
  pieces_.resize(chain.size());
  uint32_t unsignaled = 0;
  uint64_t unsignaled_bytes = 0;
  for (size_t i = 0; i < chain.size(); ++i) {
    pieces_[i] = PieceOf(chain[i]);
    requests_[i] = RequestFor(chain[i], pieces_[i], first_number + i);
    const bool last = i + 1 == chain.size();
    if (!last) requests_[i].next = &requests_[i + 1];
    unsignaled_bytes += pieces_[i].length;
    if (last || chain[i].takes_read_slot() || ++unsignaled == kMostUnsignaled ||
        unsignaled_bytes >= kMostUnsignaledBytes) {
      requests_[i].send_flags |= IBV_SEND_SIGNALED;
      unsignaled = 0;
      unsignaled_bytes = 0;
    }
  }
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(pair_, requests_.data(), &refused);
}

absl::Status WorkQueue::Poll() {
  std::array<ibv_wc, 32> completions;
  const int count = ibv_poll_cq(pair_->send_cq, completions.size(), completions.data());
  if (count < 0) return absl::UnavailableError("cannot poll an RDMA completion queue");
  for (const ibv_wc& completion : std::span(completions).first(count)) {
    if (completion.status != IBV_WC_SUCCESS) {
      return absl::UnavailableError(
          absl::StrCat("RDMA work failed: ", ibv_wc_status_str(completion.status)));
    }
    completed_ = completion.wr_id;
  }
  while (!in_read_slots_.empty() && in_read_slots_.front() <= completed_) {
    in_read_slots_.pop_front();
  }
  return absl::OkStatus();
}

}  // namespace flit::internal::verbs
