#include "flit/apps/raft/wire.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace flit::raft {
namespace {

Position ReadPosition(apps::ByteReader& reader) { return {reader.U64(), reader.U64()}; }

// An id takes one byte, as in release 0.1, or else this byte and four more.
constexpr uint8_t kLongId = 255;

void WriteId(apps::ByteWriter& writer, NodeId id) {
  id < kLongId ? writer.U8(id) : writer.U8(kLongId).U32(id);
}

NodeId ReadId(apps::ByteReader& reader) {
  const uint8_t id = reader.U8();
  return id == kLongId ? reader.U32() : id;
}

std::string_view ReadOptionalText(apps::ByteReader& reader) {
  return reader.rest().empty() ? std::string_view() : reader.Text();
}

}  // namespace

const char* RoleOf(const NodeStatus& status) {
  if (status.roster.HasRemoved(status.id)) return "removed";
  const Member* const self = status.roster.Find(status.id);
  if ((status.catching_up || (self != nullptr && !self->votes())) && status.role != Role::kLeader)
    return "catching-up";
  return kRoleNames.at(static_cast<size_t>(status.role));
}

const char* NameOf(Seat seat) {
  return std::array{"voting", "joining", "leaving"}.at(static_cast<size_t>(seat));
}

std::string NameOf(ClusterId cluster) {
  return cluster.number == 0 ? "none" : absl::StrCat(absl::Hex(cluster.number, absl::kZeroPad16));
}

void Write(apps::ByteWriter& writer, const ClusterId& cluster) {
  writer.U64(cluster.number).U8(cluster.settled ? 1 : 0);
}

ClusterId ReadClusterId(apps::ByteReader& reader) {
  return reader.rest().empty() ? ClusterId() : ClusterId{reader.U64(), reader.UpTo(true)};
}

void Write(apps::ByteWriter& writer, const NodeStatus& status) {
  writer.U32(status.id).U8(static_cast<uint8_t>(status.role)).U64(status.term).Text(status.leader);
  writer.U64(status.commit).U64(status.applied).U64(status.first_index).U64(status.last_index);
  writer.U64(status.keys)
      .U64(status.sessions)
      .U64(status.snapshots_installed)
      .U8(status.durable ? 1 : 0)
      .U8(status.catching_up ? 1 : 0);
  Write(writer, status.cluster);
  writer.Text(Encode(status.roster)).U64(status.pieces_received);
}

NodeStatus ReadNodeStatus(apps::ByteReader& reader) {
  return {reader.U32(),
          reader.UpTo(Role::kLeader),
          reader.U64(),
          std::string(reader.Text()),
          reader.U64(),
          reader.U64(),
          reader.U64(),
          reader.U64(),
          reader.U64(),
          reader.U64(),
          reader.U64(),
          reader.UpTo(true),
          !reader.rest().empty() && reader.UpTo(true),
          ReadClusterId(reader),
          ParseRoster(ReadOptionalText(reader)).value_or(Roster()),
          reader.rest().empty() ? 0 : reader.U64()};
}

void Write(apps::ByteWriter& writer, const MemberChange& change) {
  writer.U8(change.adds ? 1 : 0).U32(change.id).Text(change.address);
}

MemberChange ReadMemberChange(apps::ByteReader& reader) {
  return {reader.UpTo(true), reader.U32(), reader.Text()};
}

void Write(apps::ByteWriter& writer, const ListRequest& request) {
  writer.U8(request.wants_values ? 1 : 0).Text(request.prefix);
}

ListRequest ReadListRequest(apps::ByteReader& reader) { return {reader.UpTo(true), reader.Text()}; }

void Write(apps::ByteWriter& writer, const WatchRequest& request) {
  writer.U64(request.after).Text(request.prefix);
}

WatchRequest ReadWatchRequest(apps::ByteReader& reader) { return {reader.U64(), reader.Text()}; }

void Write(apps::ByteWriter& writer, const Change& change) {
  writer.U64(change.index).U8(change.deleted ? 1 : 0).Text(change.key).Text(change.value);
}

Change ReadChange(apps::ByteReader& reader) {
  return {reader.U64(), reader.UpTo(true), reader.Text(), reader.Text()};
}

void Write(apps::ByteWriter& writer, const std::optional<Introduction>& introduction) {
  if (introduction)
    writer.Text(introduction->address).Text(introduction->cluster).U32(introduction->founders);
}

std::optional<Introduction> ReadIntroduction(apps::ByteReader& reader) {
  if (reader.rest().empty()) return std::nullopt;
  return Introduction{reader.Text(), reader.Text(), reader.U32()};
}

void Write(apps::ByteWriter& writer, const Envelope& envelope) {
  writer.U32(envelope.cluster);
  WriteId(writer, envelope.from);
  WriteId(writer, envelope.to);
}

Envelope ReadEnvelope(apps::ByteReader& reader) {
  return {reader.U32(), ReadId(reader), ReadId(reader)};
}

void Write(apps::ByteWriter& writer, const VoteRequest& request) {
  writer.U64(request.term).U64(request.last.term).U64(request.last.index).U8(request.pre ? 1 : 0);
}

VoteRequest ReadVoteRequest(apps::ByteReader& reader, NodeId from) {
  return {reader.U64(), from, ReadPosition(reader), reader.UpTo(true)};
}

// Release 0.1 reads only the first two fields, so a vote that must not count is a refusal there.
void Write(apps::ByteWriter& writer, const VoteReply& reply) {
  const bool voter = reply.standing == Standing::kVoter;
  writer.U64(reply.term).U8(reply.granted && voter ? 1 : 0).U8(reply.granted ? 1 : 0);
  writer.U8(static_cast<uint8_t>(reply.standing)).U64(reply.incarnation);
}

VoteReply ReadVoteReply(apps::ByteReader& reader) {
  const VoteReply reply = {reader.U64(), reader.UpTo(true)};
  if (reader.rest().empty()) return reply;
  return {reply.term, reader.UpTo(true), reader.UpTo(Standing::kEmpty), reader.U64()};
}

void Write(apps::ByteWriter& writer, const AppendRequest& request) {
  writer.U64(request.term)
      .U64(request.previous.term)
      .U64(request.previous.index)
      .U64(request.commit);
  writer.U32(request.entries.size());
  for (const EntryView& entry : request.entries) writer.U64(entry.term).Text(entry.command);
  writer.U64(request.admission.incarnation)
      .U64(request.admission.goal)
      .U8(request.hands_over ? 1 : 0);
}

AppendRequest ReadAppendRequest(apps::ByteReader& reader, NodeId from,
                                std::vector<EntryView>& entries) {
  AppendRequest request = {reader.U64(), from, ReadPosition(reader), reader.U64()};
  entries.clear();
  for (uint32_t count = reader.U32(); count > 0 && reader.ok(); --count) {
    entries.push_back({reader.U64(), reader.Text()});
  }
  request.entries = entries;
  if (reader.rest().empty()) return request;
  request.admission = {reader.U64(), reader.U64()};
  request.hands_over = reader.UpTo(true);
  return request;
}

void Write(apps::ByteWriter& writer, const AppendReply& reply) {
  writer.U64(reply.term).U8(reply.accepted ? 1 : 0).U64(reply.index);
  writer.U8(reply.counts ? 1 : 0).U64(reply.stored_cluster).U64(reply.memory_limit);
}

AppendReply ReadAppendReply(apps::ByteReader& reader) {
  const AppendReply reply = {reader.U64(), reader.UpTo(true), reader.U64()};
  if (reader.rest().empty()) return reply;
  return {reply.term, reply.accepted, reply.index, reader.UpTo(true), reader.U64(), reader.U64()};
}

void Write(apps::ByteWriter& writer, const SnapshotPiece& piece) {
  writer.U64(piece.term).U64(piece.transfer).U64(piece.position.term).U64(piece.position.index);
  writer.U32(piece.number).U32(piece.count).Text(piece.bytes).Text(piece.roster);
}

SnapshotPiece ReadSnapshotPiece(apps::ByteReader& reader) {
  return {reader.U64(), reader.U64(),  ReadPosition(reader),    reader.U32(),
          reader.U32(), reader.Text(), ReadOptionalText(reader)};
}

void AskStatus(Session& session, Duration timeout,
               Function<void(absl::StatusOr<NodeStatus>)> done) {
  session.Call(kStatus, {}, {.timeout = timeout},
               [done = std::move(done)](const absl::StatusOr<MsgBuf>& reply) mutable {
                 if (absl::IsUnimplemented(reply.status()))
                   return done(absl::UnimplementedError("it is not a flit-raft node"));
                 if (!reply.ok()) return done(reply.status());
                 apps::ByteReader reader(reply->text());
                 NodeStatus status = ReadNodeStatus(reader);
                 reader.ok() ? done(std::move(status)) : done(MalformedAnswer());
               });
}

}  // namespace flit::raft
