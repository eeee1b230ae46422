#include "flit/rpc/client/client.h"

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/transfer/manifest.h"

namespace flit::internal {
namespace {

// These bound the work of one poll.
constexpr int kSessionsPerTransmit = 128;
constexpr int kFailuresPerPoll = 256;

absl::Status LayOut(std::span<const Bulk> bulks, std::vector<BulkLayout>& layouts) {
  if (bulks.size() > kMaxBulks) {
    return absl::InvalidArgumentError(
        absl::StrCat("a call has at most ", kMaxBulks, " bulks, not ", bulks.size()));
  }
  for (const Bulk& bulk : bulks) {
    absl::StatusOr<BulkLayout> layout = BulkLayout::Of(bulk);
    if (!layout.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("bulk ", layouts.size(), " is invalid: ", layout.status().message()));
    }
    layouts.push_back(*std::move(layout));
  }
  return absl::OkStatus();
}

}  // namespace

ClientSession* Client::Connect(std::string_view address) {
  if (!bounces_) {
    bounces_.emplace(client_.timers, [this](const BouncedPacket& packet, Instant now) {
      if (ClientSession* session = SessionAt(packet.client_session)) session->OnBounce(packet, now);
    });
    client_.rails.ForEach([this](Rail& rail) { rail.transport.ReportBouncesTo(*bounces_); });
  }
  ClientSession* session = sessions_.New(sessions_, client_, std::string(address));
  if (ObjectPool<ClientSession>::IndexOf(session) >= wire::kMostClientSessions)
    session->Close(absl::ResourceExhaustedError("an endpoint can open at most 2^24 sessions"));
  return session;
}

void Client::Succeed(ClientCall& call, MsgBuf reply) {
  if (reply.size() > call.reply.capacity()) {
    call.reply = std::move(reply);
  } else {
    call.reply.Resize(reply.size(), kUninitialized);
    CopyBytes(reply, call.reply.data());
  }
  if (call.extras != nullptr) call.extras->reply_has_context = false;
  client_.Succeed(call);
}

void ClientContext::OnPush(Sender& session, std::span<const std::byte> batch) const {
  auto& pushed_to = static_cast<ClientSession&>(session);
  if (pushed_to.state() != SessionState::kClosed) streams->OnPush(pushed_to, batch);
}

ClientCall& Client::NewOwnCall(MethodId method, Message request, Instant deadline,
                               ReplyCallback done) {
  ++client_.calls_started;
  ClientCall& call = *client_.calls.New(method, std::move(request), std::move(done), kForever);
  call.deadline = deadline;
  return call;
}

void Client::CancelIfThere(CallId id) {
  if (client_.calls.Find(static_cast<uint64_t>(id)) != nullptr) Cancel(id);
}

void Client::Review(uint64_t session_id, Instant now) {
  if (ClientSession* session = sessions_.Find(session_id)) session->Review(now);
}

bool Client::Expose(ClientCall& call, std::span<const Bulk> bulks) {
  call.EnsureExtras().exposure = std::make_unique<Exposure>();
  std::vector<BulkLayout>& layouts = call.exposure()->bulks;
  if (absl::Status status = LayOut(bulks, layouts); !status.ok()) {
    call.status = NotRun(std::move(status));
    client_.failed.PushBack(call);
    return false;
  }
  const size_t most_inline = client_.options.inline_bulk_bytes;
  const size_t size = manifest::SizeOf(layouts, most_inline);
  const std::span<const std::byte> front = call.request.prefix();
  const size_t context_bytes = call.has_context() ? call.extras->context_bytes : 0;
  MsgBuf prefix = client_.pool.Allocate(size + front.size());
  CopyBytes(front.first(context_bytes), prefix.data());
  const size_t contents = manifest::Write(layouts, most_inline, prefix.data() + context_bytes);
  CopyBytes(front.subspan(context_bytes), prefix.data() + context_bytes + size);
  client_.stats.bulk_bytes += contents;
  client_.stats.tx_bytes_copied += contents + call.request.prefix().size();
  call.request = Message(std::move(prefix), call.request.body());
  return true;
}

void Client::Transmit(Instant now) {
  started_at_transmit_ = client_.calls_started;
  const uint16_t reply_grant = client_.rails.first.ReplyGrant(client_.AwaitedCalls());
  for (int i = 0; i < kSessionsPerTransmit && has_ready_sessions(); ++i) {
    static_cast<ClientSession&>(client_.ready.First()).Transmit(reply_grant, now);
  }
}

void Client::RetryBlockedSessions() {
  for (int i = 0; i < kSessionsPerTransmit && has_blocked_sessions(); ++i) {
    client_.ready.PushBack(*client_.blocked.PopFront());
  }
}

void Client::RunDeferredWork() {
  while (auto* download = static_cast<Download*>(client_.memory.PopGranted())) {
    ClientCall& call = CallOf(download->transfer);
    call.owner->OnReplyMemoryGranted(call);
  }
  // While failures are left over, each new call raises the limit by one. Otherwise a flood of
  // refused calls would outrun their callbacks.
  const uint64_t started = client_.calls_started;
  const uint64_t most = kFailuresPerPoll + started - started_when_behind_.value_or(started);
  for (uint64_t i = 0; i < most && !client_.failed.empty(); ++i) {
    ClientCall* call = client_.failed.PopFront();
    if (call->is_routed && call->routing.router->Reroute(*call)) continue;
    ++client_.stats.calls_failed;
    if (call->extras != nullptr) client_.Conclude(*call);
    if (call->done) {
      client_.barrier.Run("a call's callback", [&] { call->done(std::move(call->status)); });
    }
    client_.calls.Delete(call);
  }
  started_when_behind_ =
      client_.failed.empty() ? std::nullopt : std::optional(client_.calls_started);
}

void Client::OnKeysChanged() {
  const std::vector<SharedKey> newest = client_.handshakes.crypto->NewestKeys(1);
  sessions_.ForEach([&](ClientSession& session) {
    session.OnKeysChanged(newest.empty() ? nullptr : newest[0].get());
  });
}

void Client::CloseAll(const absl::Status& status) {
  while (!routers_.empty()) routers_.back()->Close(status);
  sessions_.ForEach([&](ClientSession& session) { session.Close(status); });
}

size_t Client::CountSessionsWithHandles() const {
  size_t count = 0;
  sessions_.ForEach([&](const ClientSession& session) { count += session.abandoned() ? 0 : 1; });
  return count;
}

}  // namespace flit::internal
