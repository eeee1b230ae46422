// Builds a store from a leader's snapshot, piece by piece, beside the one in use.
#pragma once

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "flit/apps/raft/kv/store.h"
#include "flit/apps/raft/wire.h"

namespace flit::raft {

class SnapshotReceiver {
 public:
  struct Received {
    Snapshot snapshot;
    Store store;
  };

  // On an error the leader starts again.
  absl::Status Add(const SnapshotPiece& piece) {
    const std::pair transfer(piece.term, piece.transfer);
    if (piece.number == 0 && (!partial_ || transfer >= transfer_)) {
      partial_.emplace().snapshot = {piece.position, {}, std::string(piece.roster)};
      transfer_ = transfer;
    }
    if (!partial_ || transfer != transfer_ || piece.number != partial_->snapshot.pieces.size()) {
      return absl::AbortedError("that piece of the snapshot is out of turn");
    }
    if (!partial_->store.Load(piece.bytes)) {
      partial_.reset();
      return absl::InvalidArgumentError("the snapshot is malformed");
    }
    partial_->snapshot.pieces.emplace_back(piece.bytes);
    ++pieces_received_;
    return absl::OkStatus();
  }

  // After the last piece.
  Received Take() { return *std::exchange(partial_, std::nullopt); }

  // Frees what is left of a transfer whose leader has gone.
  void ForgetBefore(Term term) {
    if (transfer_.first < term) partial_.reset();
  }

  uint64_t pieces_received() const { return pieces_received_; }

 private:
  uint64_t pieces_received_ = 0;
  std::pair<Term, uint64_t> transfer_;
  std::optional<Received> partial_;
};

}  // namespace flit::raft
