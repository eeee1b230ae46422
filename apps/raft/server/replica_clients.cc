// The part of Replica that takes clients' calls and streams.

#include <utility>

#include "flit/apps/raft/server/member_changes.h"
#include "flit/apps/raft/server/replica.h"
#include "flit/apps/support/later.h"

namespace flit::raft {

// Takes the cluster's number off the end of a request.
std::optional<std::string_view> Replica::IfForThisCluster(std::string_view request) const {
  if (request.size() < sizeof(cluster_.number)) return std::nullopt;
  const size_t bytes = request.size() - sizeof(cluster_.number);
  const auto number = apps::LoadField<uint64_t>(&request[bytes]);
  if (number != 0 && number != cluster_.number) return std::nullopt;
  return request.substr(0, bytes);
}

std::vector<MethodDefinition> Replica::ClientMethods() {
  std::vector<MethodDefinition> methods;
  const auto add_whole = [&](MethodId id, const char* name, auto handler) {
    methods.push_back(Method(id, name, [handler](Request&& request) {
      const size_t bytes = request.text().size();
      handler(std::move(request), bytes);
    }));
  };
  const auto add_in_cluster = [&](MethodId id, const char* name, auto handler) {
    methods.push_back(Method(id, name, [this, handler](Request&& request) {
      const std::optional<std::string_view> text = IfForThisCluster(request.text());
      if (!text) return ClientDesk::Answer(std::move(request), Outcome::kNotLeader);
      handler(std::move(request), text->size());
    }));
  };
  const auto write = std::bind_front(&Replica::OnWrite, this);
  const auto read = std::bind_front(&ClientDesk::OnRead, &desk_);
  add_in_cluster(kWriteInCluster, "raft.Write", write);
  add_in_cluster(kReadInCluster, "raft.Read", read);
  add_whole(kWrite, "raft.WriteInAnyCluster", write);
  add_whole(kRead, "raft.ReadInAnyCluster", read);
  add_in_cluster(kChangeMember, "raft.ChangeMember",
                 std::bind_front(&Replica::OnChangeMember, this));
  add_whole(kStatus, "raft.Status", [this](Request request, size_t /*bytes*/) {
    std::move(request).Reply(peers_->Encode(status()));
  });
  for (const auto& [id, name] : {std::pair(kList, "raft.List"), std::pair(kWatch, "raft.Watch")}) {
    methods.push_back(
        {.id = id,
         .name = name,
         .stream_handler = AsStreamHandler([self = shared_from_this()](ServerStream stream) {
           return self->OnStream(std::move(stream));
         })});
  }
  return methods;
}

void Replica::OnWrite(Request request, size_t command_bytes) {
  const bool idle = AllIsCommitted();
  desk_.OnWrite(std::move(request), command_bytes, DiskIsBehind());
  // Without a disk, a lone write is sent at once. With one it waits for the batch, or it would take
  // a sync to itself and the rest of the poll's writes would wait for the next.
  if (idle && storage_ == nullptr) node_.Flush();
}

void Replica::OnChangeMember(Request request, size_t bytes) {
  desk_.WhenReadable([this, bytes, request = std::move(request)](bool leads) mutable {
    apps::ByteReader reader(request.text().substr(0, bytes));
    const MemberChange change = ReadMemberChange(reader);
    if (!reader.ok()) return std::move(request).Fail(MalformedRequest());
    if (!leads) return ClientDesk::Answer(std::move(request), Outcome::kNotLeader);
    // Until the identity is settled, some node may be of release 0.1, which knows no rosters.
    if (!cluster_.settled || !node_.MayChangeRoster() || node_.is_handing_over())
      return ClientDesk::Answer(std::move(request), Outcome::kBusy);
    const absl::StatusOr<std::optional<NodeId>> done = ChangeMember(node_, change);
    if (!done.ok()) return std::move(request).Fail(done.status());
    StepSoon();
    if (!*done) return ClientDesk::Answer(std::move(request), Outcome::kUncommitted);
    std::string id;
    apps::ByteWriter(id).U32(**done);
    ClientDesk::Answer(std::move(request), Outcome::kDone, id);
  });
}

Task<> Replica::OnStream(ServerStream stream) {
  const std::optional<SharedBuf> request = co_await stream.ReadAsync();
  const std::optional<std::string_view> text = IfForThisCluster(request ? request->text() : "");
  const apps::Later<bool> readable;
  if (text && failure_.ok()) {
    desk_.WhenReadable(readable.Callback());
    StepSoon();
  } else {
    readable.Callback()(false);
  }
  const bool leads = co_await readable;
  if (!leads || retiring_) co_return stream.Finish(absl::UnavailableError("it does not lead"));

  apps::ByteReader reader(text.value_or(""));
  absl::Status status = MalformedRequest();
  if (stream.method() == kList) {
    const ListRequest list = ReadListRequest(reader);
    if (reader.ok()) status = co_await listings_.Serve(*endpoint_, stream, list);
  } else {
    const WatchRequest watch = ReadWatchRequest(reader);
    if (reader.ok()) status = co_await watches_.Serve(stream, watch);
  }
  stream.Finish(status);
}

}  // namespace flit::raft
