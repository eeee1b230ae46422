#include "flit/apps/raft/wire.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace flit::raft {
namespace {

Position ReadPosition(apps::ByteReader& reader) { return {reader.U64(), reader.U64()}; }

}  // namespace

const char* RoleOf(const NodeStatus& status) {
  if (status.catching_up && status.role != Role::kLeader) return "catching-up";
  return std::array{"follower", "pre-candidate", "candidate", "leader"}.at(
      static_cast<size_t>(status.role));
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
          ReadClusterId(reader)};
}

void Write(apps::ByteWriter& writer, const Envelope& envelope) {
  writer.U32(envelope.cluster).U8(envelope.from).U8(envelope.to);
}

Envelope ReadEnvelope(apps::ByteReader& reader) { return {reader.U32(), reader.U8(), reader.U8()}; }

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
  writer.U64(request.admission.incarnation).U64(request.admission.goal);
}

AppendRequest ReadAppendRequest(apps::ByteReader& reader, NodeId from,
                                std::vector<EntryView>& entries) {
  AppendRequest request = {reader.U64(), from, ReadPosition(reader), reader.U64()};
  entries.clear();
  for (uint32_t count = reader.U32(); count > 0 && reader.ok(); --count) {
    entries.push_back({reader.U64(), reader.Text()});
  }
  request.entries = entries;
  if (!reader.rest().empty()) request.admission = {reader.U64(), reader.U64()};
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
  writer.U32(piece.number).U32(piece.count).Text(piece.bytes);
}

SnapshotPiece ReadSnapshotPiece(apps::ByteReader& reader) {
  return {reader.U64(), reader.U64(), ReadPosition(reader),
          reader.U32(), reader.U32(), reader.Text()};
}

}  // namespace flit::raft
