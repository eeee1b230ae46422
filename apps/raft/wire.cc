#include "flit/apps/raft/wire.h"

#include <array>

namespace flit::raft {
namespace {

Position ReadPosition(apps::ByteReader& reader) { return {reader.U64(), reader.U64()}; }

}  // namespace

const char* NameOf(Role role) {
  return std::array{"follower", "pre-candidate", "candidate", "leader"}.at(
      static_cast<size_t>(role));
}

void Write(apps::ByteWriter& writer, const NodeStatus& status) {
  writer.U32(status.id).U8(static_cast<uint8_t>(status.role)).U64(status.term).Text(status.leader);
  writer.U64(status.commit).U64(status.applied).U64(status.first_index).U64(status.last_index);
  writer.U64(status.keys)
      .U64(status.sessions)
      .U64(status.snapshots_installed)
      .U8(status.durable ? 1 : 0);
}

NodeStatus ReadNodeStatus(apps::ByteReader& reader) {
  return {reader.U32(), reader.UpTo(Role::kLeader),
          reader.U64(), std::string(reader.Text()),
          reader.U64(), reader.U64(),
          reader.U64(), reader.U64(),
          reader.U64(), reader.U64(),
          reader.U64(), reader.UpTo(true)};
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

void Write(apps::ByteWriter& writer, const VoteReply& reply) {
  writer.U64(reply.term).U8(reply.granted ? 1 : 0);
}

VoteReply ReadVoteReply(apps::ByteReader& reader) { return {reader.U64(), reader.UpTo(true)}; }

void Write(apps::ByteWriter& writer, const AppendRequest& request) {
  writer.U64(request.term)
      .U64(request.previous.term)
      .U64(request.previous.index)
      .U64(request.commit);
  writer.U32(request.entries.size());
  for (const EntryView& entry : request.entries) writer.U64(entry.term).Text(entry.command);
}

AppendRequest ReadAppendRequest(apps::ByteReader& reader, NodeId from,
                                std::vector<EntryView>& entries) {
  AppendRequest request = {reader.U64(), from, ReadPosition(reader), reader.U64()};
  entries.clear();
  for (uint32_t count = reader.U32(); count > 0 && reader.ok(); --count) {
    entries.push_back({reader.U64(), reader.Text()});
  }
  request.entries = entries;
  return request;
}

void Write(apps::ByteWriter& writer, const AppendReply& reply) {
  writer.U64(reply.term).U8(reply.accepted ? 1 : 0).U64(reply.index);
}

AppendReply ReadAppendReply(apps::ByteReader& reader) {
  return {reader.U64(), reader.UpTo(true), reader.U64()};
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
