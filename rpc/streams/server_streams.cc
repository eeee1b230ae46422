#include "flit/rpc/streams/server_streams.h"

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

absl::Status MalformedBatch() {
  return absl::InternalError("the client broke the protocol of streams");
}

absl::Status SessionHasEnded() { return absl::UnavailableError("the client's session has ended"); }

}  // namespace

ServerStreams::ServerStreams(std::shared_ptr<Hub> hub)
    : hub_(std::move(hub)), server_(hub_->core().server_context()), threads_(hub_->core()) {
  server_.handlers.AddBuiltIn(wire::kExchangeMethod,
                              [this](Request request) { OnExchange(std::move(request)); });
}

absl::Status ServerStreams::WhyNotAccept(const ServerCall& open, const Method& method,
                                         uint64_t stream) const {
  if (open.cancelled) return absl::CancelledError("the client gave up the stream");
  if (open.owner->max_message() < wire::kSmallestBatch)
    return absl::FailedPreconditionError("streams need a max_message_bytes of at least 1,024");
  if (hub_->counts.server_streams >= server_.limits.max_streams)
    return absl::ResourceExhaustedError("the server is at its max_streams");
  if (method.stream_where == kOnWorker && threads_.is_full())
    return absl::ResourceExhaustedError("the server is at its max_stream_threads");
  if (hub_->counts.queued_bytes >= server_.limits.retained_bytes)
    return absl::ResourceExhaustedError("the server's streams have its retained_bytes to send");
  const auto carriers = by_session_.find(open.owner);
  if (carriers == by_session_.end()) return absl::OkStatus();
  size_t count = 0;
  uint64_t queued_bytes = 0;
  for (const ServerCarrier* carrier : carriers->second) {
    if (carrier->Has(stream)) return MalformedBatch();
    count += carrier->stream_count();
    queued_bytes += carrier->queued_bytes;
  }
  if (queued_bytes >= server_.limits.retained_bytes_per_session)
    return absl::ResourceExhaustedError(
        "the session's streams have its retained_bytes_per_session to send");
  if (count < server_.limits.max_streams_per_session) return absl::OkStatus();
  return absl::ResourceExhaustedError("the server is at its max_streams_per_session");
}

void ServerStreams::OnOpen(Request request) {
  ServerCall& open = Dispatcher::CallOf(request);
  Method& method = *server_.handlers.Find(open.method);
  std::span<const std::byte> records =
      open.body.subspan(std::min(open.body.size(), sizeof(wire::BatchHead)));
  const std::optional<wire::Record> first = wire::TakeRecord(records);
  StreamLock lock = hub_->Lock();
  const absl::Status refusal = first && first->head.type == wire::RecordType::kOpen
                                   ? WhyNotAccept(open, method, first->head.stream)
                                   : MalformedBatch();
  if (!refusal.ok()) {
    lock.unlock();
    return std::move(request).Refuse(refusal);
  }
  // From here on it is the stream that counts among the method's active calls.
  if (std::exchange(open.counts_for_method, false)) server_.handlers.Deactivate(open.method);
  const std::shared_ptr<ServerCarrier> carrier = CarrierFor(*open.owner);
  const auto stream = std::make_shared<ServerEnd>(hub_, first->head.stream, carrier->peer(), open);
  carrier->Add(stream);
  stream->AwaitAttach(hub_->core().latest_poll() + server_.options.session_lease);
  if (!carrier->Unpack(records, {})) {
    stream->Break(MalformedBatch(), /*tell_peer=*/false);
    lock.unlock();
    return std::move(request).Refuse(MalformedBatch());
  }
  lock.unlock();
  RunHandler(method, stream);
  lock.lock();
  // What the handler does with the first message can go back with the open's reply.
  stream->Run(lock);
  if (stream->has_ended()) stream->Run(lock);
  if (const std::unique_ptr<Context> refused = stream->EndOpening()) {
    // A replica set can then try another server.
    stream->Break(refused->status, /*tell_peer=*/false);
    open.EnsureExtras().info.reply_metadata = refused->metadata;
    lock.unlock();
    return std::move(request).Refuse(refused->status);
  }
  BatchWriter batch(open.owner->max_message());
  Carrier::PackAlone(*stream, batch);
  lock.unlock();
  std::move(request).Reply(batch.Finish({.carrier = carrier->id()}, hub_->pool()));
}

void ServerStreams::RunHandler(Method& method, const std::shared_ptr<ServerEnd>& stream) {
  if (method.stream_where == kOnDispatchThread)
    return server_.barrier.Run("a handler", [&] { method.stream_handler(ServerStream(stream)); });
  const absl::Status started =
      threads_.Start([&method, stream] { method.stream_handler(ServerStream(stream)); });
  if (!started.ok()) ServerStream(stream).Refuse(started);
}

void ServerStreams::OnExchange(Request request) {
  const ServerCall& call = Dispatcher::CallOf(request);
  if (call.body.size() < sizeof(wire::BatchHead) || call.cancelled)
    return std::move(request).Refuse(MalformedBatch());
  const auto head = wire::Load<wire::BatchHead>(call.body.data());
  StreamLock lock = hub_->Lock();
  const auto found = carriers_.find(head.carrier);
  if (found == carriers_.end()) {
    lock.unlock();
    const wire::BatchHead unknown = {.carrier = head.carrier, .flags = wire::kNoSuchCarrier};
    return std::move(request).Reply(hub_->pool().Copy(std::as_bytes(std::span(&unknown, 1))));
  }
  const std::shared_ptr<ServerCarrier> carrier = found->second;
  Bind(*carrier, call.owner);
  if (!carrier->Unpack(call.body.subspan(sizeof(head)), call.storage)) {
    carrier->Close(MalformedBatch());
    lock.unlock();
    return std::move(request).Fail(MalformedBatch());
  }
  // What the readers write now goes back in this answer.
  hub_->RunStreams(lock);
  Message answer = carrier->Answer((head.flags & wire::kLargeLane) != 0);
  lock.unlock();
  std::move(request).Reply(std::move(answer));
}

std::shared_ptr<ServerCarrier> ServerStreams::CarrierFor(ServerCalls& session) {
  if (const auto found = by_session_.find(&session); found != by_session_.end())
    return carriers_.at(found->second.front()->id());
  // Only a client that has been told the id can guess it, and so take the streams over.
  uint64_t id = 0;
  while (id == 0 || carriers_.contains(id)) id = server_.clock.DrawSecret()[0];
  auto carrier = std::make_shared<ServerCarrier>(*hub_, static_cast<Owner&>(*this), id, session);
  carriers_.emplace(id, carrier);
  Bind(*carrier, &session);
  return carrier;
}

void ServerStreams::Bind(ServerCarrier& carrier, ServerCalls* session) {
  if (carrier.session() == session) return;
  if (const auto former = by_session_.find(carrier.session()); former != by_session_.end()) {
    std::erase(former->second, &carrier);
    if (former->second.empty()) by_session_.erase(former);
  }
  bound_ += (session != nullptr ? 1 : 0) - (carrier.session() != nullptr ? 1 : 0);
  if (session != nullptr) by_session_[session].push_back(&carrier);
  carrier.SetSession(session);
}

void ServerStreams::Forget(ServerCarrier& carrier) {
  Bind(carrier, nullptr);
  carriers_.erase(carrier.id());
}

void ServerStreams::OnSessionClosed(const ServerCalls& session, bool is_renewing) {
  const auto found = by_session_.find(&session);
  if (found == by_session_.end()) return;
  const StreamLock lock = hub_->Lock();
  for (ServerCarrier* carrier : std::vector(found->second))
    is_renewing ? Bind(*carrier, nullptr) : carrier->Close(SessionHasEnded());
}

void ServerStreams::Close() {
  const StreamLock lock = hub_->Lock();
  std::vector<std::shared_ptr<ServerCarrier>> left;
  for (const auto& [id, carrier] : carriers_) left.push_back(carrier);
  std::ranges::sort(left, {}, &ServerCarrier::id);
  for (const std::shared_ptr<ServerCarrier>& carrier : left) carrier->Close(SessionHasEnded());
}

}  // namespace flit::internal
