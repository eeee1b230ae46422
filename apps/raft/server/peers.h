// A node's sessions to the other nodes, and the checks on the messages between them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "flit/apps/raft/core/node.h"
#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/storage/records.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::raft {

class Peers {
 public:
  // The last three are this node's, and may change.
  Peers(Endpoint& endpoint, const ReplicaOptions& options, const Node& node,
        const Identity& identity, const ClusterId& cluster);

  // Calls a member. Gives `done` the reply that `read` makes of the answer, or nullopt.
  template <typename Message, typename Read, typename Done>
  void Call(NodeId to, MethodId method, const Message& message, Duration timeout, Read read,
            Done done) {
    MsgBuf request = Encode(Envelope{ChecksumOf(identity_, cluster_), identity_.id, to}, message,
                            cluster_, IntroductionFor(to, message));
    session(AddressOf(to))
        .Call(
            method, std::move(request), {.timeout = timeout},
            [this, to, read, done = std::move(done)](const absl::StatusOr<MsgBuf>& answer) mutable {
              NoteOutcome(to, answer.status());
              apps::ByteReader reader(answer.ok() ? answer->text() : "");
              const auto reply = read(reader);
              done(reader.ok() ? std::optional(reply) : std::nullopt);
            });
  }

  // For calls that a client could make, which have no envelope. It is valid until the next Prune.
  Session& session(std::string_view address);
  // Ends the sessions to nodes that are neither in this node's roster nor in `other`.
  void Prune(const Roster& other);

  // Empty if it is unknown.
  std::string_view AddressOf(NodeId id) const;
  // A node that lags may be led by one that is not yet in its roster.
  void NoteLeader(NodeId id, std::string_view address) {
    leader_ = {.id = id, .address = std::string(address)};
  }

  // Refuses a request that is meant for another node, or for a cluster of another name.
  absl::Status Check(const Envelope& envelope, ClusterId senders) const;

  template <typename... Parts>
  MsgBuf Encode(const Parts&... parts) {
    scratch_.clear();
    apps::ByteWriter writer(scratch_);
    (Write(writer, parts), ...);
    return endpoint_.Copy(scratch_);
  }

 private:
  static uint32_t ChecksumOf(const Identity& identity, ClusterId cluster);
  std::optional<Introduction> Introduce() const;
  // Entries go without one to a node that is answering.
  std::optional<Introduction> IntroductionFor(NodeId to, const AppendRequest& request) const {
    if (node_.roster().version == 0 || (!request.entries.empty() && answering_.contains(to)))
      return std::nullopt;
    return Introduce();
  }
  std::optional<Introduction> IntroductionFor(NodeId /*to*/, const auto& /*other*/) const {
    return Introduce();
  }
  void NoteOutcome(NodeId peer, const absl::Status& status);

  Endpoint& endpoint_;
  const ReplicaOptions& options_;
  const Node& node_;
  const Identity& identity_;
  const ClusterId& cluster_;
  std::map<std::string, Session, std::less<>> sessions_;
  std::map<NodeId, absl::StatusCode> last_refusals_;
  std::set<NodeId> answering_;
  Member leader_ = {.id = kNobody};
  std::string scratch_;
};

}  // namespace flit::raft
