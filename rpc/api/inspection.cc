// The numbers of the fields are those of apps/schema/inspection.proto.
#include "flit/rpc/api/inspection.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "flit/rpc/api/figures.h"
#include "flit/rpc/api/proto_writer.h"

namespace flit::internal {
namespace {

// This bounds the reply, and the time that it takes from the dispatch thread.
constexpr size_t kMostListedSessions = 1000;

ProtoWriter Reflect(Core& core, const Request& request) {
  const std::string_view wanted = request.text();
  const std::string service = std::string(wanted) + ".";
  absl::flat_hash_set<const std::string_view*> seen_lists;
  absl::flat_hash_set<std::string_view> seen_files;
  ProtoWriter reply;
  for (const auto& [id, method] : core.server_context().handlers.Served()) {
    const bool is_wanted =
        wanted.empty() || method->name == wanted || method->name.starts_with(service);
    if (!is_wanted || !method->proto_files) continue;
    const std::span<const std::string_view> files = method->proto_files();
    if (!files.empty()) reply.Bytes(2, method->name);
    if (!seen_lists.insert(files.data()).second) continue;
    for (const std::string_view file : files) {
      if (seen_files.insert(file).second) reply.Bytes(1, file);
    }
  }
  return reply;
}

void WriteFigures(const EndpointStats& stats, ProtoWriter& reply) {
  const auto write = [&](std::string_view name, uint64_t value) {
    reply.Nested(1, ProtoWriter().Bytes(1, name).Number(2, value));
  };
  for (const auto& figure : figures::kFigures) write(figure.name, stats.*figure.value);
  for (const auto& figure : figures::kRdmaFigures) write(figure.name, stats.rdma.*figure.value);
  for (const auto& figure : figures::kCacheFigures)
    write(figure.name, stats.registrations.*figure.value);
  for (const auto& [reason, count] : figures::kDrops)
    write(absl::StrCat("dropped_", reason, "_total"), stats.drops.*count);
}

ProtoWriter DescribeIncoming(const ServerSession& session) {
  const ServerLink& link = session.first_link();
  return ProtoWriter()
      .Bytes(1, session.calls().peer().address)
      .Number(2, link.rail().IsNear(link.terms().route))
      .Number(3, session.CountLinks())
      .Number(4, link.max_packet() + link.rail().tag_bytes)
      .Number(5, session.calls().active_handlers());
}

ProtoWriter DescribeOutgoing(const ClientSession& session, const SessionStats& stats) {
  const bool is_up = session.state() == SessionState::kConnected;
  return ProtoWriter()
      .Bytes(1, session.address())
      .Number(2, stats.shared_memory)
      .Number(3,
              stats.rails.empty() ? is_up : std::ranges::count(stats.rails, true, &RailStats::up))
      .Number(4, stats.packet_bytes)
      .Number(5, stats.calls_in_flight + stats.backlog)
      .Number(6, static_cast<uint64_t>(session.state()))
      .Number(7, stats.rtt.count())
      .Number(8, stats.min_rtt.count())
      .Number(9, stats.retransmits)
      .Number(10, stats.reconnects);
}

ProtoWriter DescribeServedMethod(MethodId id, const Method& method) {
  ProtoWriter row;
  row.Number(1, id)
      .Bytes(2, method.name)
      .Number(3, static_cast<bool>(method.stream_handler))
      .Number(4, method.active);
  if (method.stats == nullptr) return row;
  const auto& answered = method.stats->answered;
  return row.Nested(5, ProtoWriter()
                           .Number(1, method.stats->started)
                           .Number(2, answered[0])
                           .Number(3, std::reduce(answered.begin() + 1, answered.end()))
                           .Number(4, method.stats->total_latency.count()));
}

// `write` returns false for a session that it leaves out.
template <typename Session, typename Write>
void ListSessions(const ObjectPool<Session>& sessions, Write write) {
  size_t listed = 0;
  for (uint32_t index = 0; index < sessions.capacity() && listed < kMostListedSessions; ++index) {
    if (const Session* session = sessions.AtIndex(index)) listed += write(*session) ? 1 : 0;
  }
}

// Parties with different keys may distrust each other, so none sees another's sessions.
ProtoWriter TellStats(Core& core, const Request& request) {
  const std::string& key = request.peer().key;
  ProtoWriter reply;
  WriteFigures(core.Stats(), reply);
  ListSessions(core.server().sessions(), [&](const ServerSession& session) {
    if (session.closed() || session.calls().peer().key != key) return false;
    reply.Nested(2, DescribeIncoming(session));
    return true;
  });
  ListSessions(core.client().sessions(), [&](const ClientSession& session) {
    const SessionStats stats = session.stats();
    if (!stats.key.empty() && stats.key != key) return false;
    reply.Nested(3, DescribeOutgoing(session, stats));
    return true;
  });
  for (const auto& [id, method] : core.server_context().handlers.Served())
    reply.Nested(4, DescribeServedMethod(id, *method));
  return reply;
}

void AddInspection(Core& core, MethodId id, const char* name,
                   ProtoWriter (*answer)(Core&, const Request&)) {
  ServerContext& server = core.server_context();
  Method& method = server.handlers.AddBuiltIn(id, [&core, id, answer](Request request) {
    // Until the set-up is over, the list of methods would be incomplete.
    if (core.server_context().starting)
      return std::move(request).Refuse(Explain(Verdict::kStarting, id));
    MsgBuf reply = request.Copy(answer(core, request).bytes());
    std::move(request).Reply(std::move(reply));
  });
  method.name = name;
  method.is_intercepted = !core.options().interceptors.server.empty();
}

}  // namespace

void ServeInspection(Core& core) {
  if (core.options().reflection) AddInspection(core, kReflectionMethod, "flit.Reflection", Reflect);
  if (core.options().remote_stats) AddInspection(core, kStatsMethod, "flit.Stats", TellStats);
}

}  // namespace flit::internal
