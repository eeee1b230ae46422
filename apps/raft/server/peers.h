// A node's sessions to the other nodes, and the checks on the messages between them.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::raft {

class Peers {
 public:
  // `cluster` is this node's, and may change.
  Peers(Endpoint& endpoint, const ReplicaOptions& options, const ClusterId& cluster);

  // Gives `done` the reply that `read` makes of the answer, or nullopt.
  template <typename Message, typename Read, typename Done>
  void Call(NodeId to, MethodId method, const Message& message, Duration timeout, Read read,
            Done done) {
    MsgBuf request = Encode(Envelope{ChecksumOf(cluster_), options_.id, to}, message, cluster_);
    sessions_[to].Call(
        method, std::move(request), {.timeout = timeout},
        [this, to, read, done = std::move(done)](const absl::StatusOr<MsgBuf>& answer) mutable {
          NoteOutcome(to, answer.status());
          apps::ByteReader reader(answer.ok() ? answer->text() : "");
          const auto reply = read(reader);
          done(reader.ok() ? std::optional(reply) : std::nullopt);
        });
  }

  // For calls that a client could make, which have no envelope.
  Session& session(NodeId peer) { return sessions_[peer]; }

  // Refuses a request that is meant for another node, or for a cluster of another name or size.
  absl::Status Check(const Envelope& envelope, ClusterId senders) const;

  template <typename... Parts>
  MsgBuf Encode(const Parts&... parts) {
    scratch_.clear();
    apps::ByteWriter writer(scratch_);
    (Write(writer, parts), ...);
    return endpoint_.Copy(scratch_);
  }

 private:
  uint32_t ChecksumOf(ClusterId cluster) const;
  void NoteOutcome(NodeId peer, const absl::Status& status);

  Endpoint& endpoint_;
  const ReplicaOptions& options_;
  const ClusterId& cluster_;
  const uint32_t name_checksum_;
  std::vector<Session> sessions_;
  std::vector<absl::StatusCode> last_refusals_;
  std::string scratch_;
};

}  // namespace flit::raft
