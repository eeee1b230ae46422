#include "flit/rpc/streams/client_streams.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/runtime/inherited.h"

namespace flit::internal {

// Makes the call that opens one stream, and follows it to its end.
class ClientStreams::Opening final : public Hub::Job {
 public:
  Opening(ClientStreams& streams, std::shared_ptr<ClientEnd> stream, MethodId method,
          StreamOptions options, Starter starter, absl::Status refusal)
      : streams_(streams),
        stream_(std::move(stream)),
        method_(method),
        options_(std::move(options)),
        starter_(std::move(starter)),
        refusal_(std::move(refusal)) {}

  void Run(StreamLock& lock) override {
    if (stream_->has_ended()) return;
    auto extras = std::make_unique<ClientExtras>();
    lock.unlock();
    absl::Status refusal = Prepare(*extras);
    refusal.Update(refusal_);
    const Context context = {.metadata = extras->info.metadata, .flags = wire::kOpensStream};
    if (!extras->awaits_end() && !extras->parent_watch) extras.reset();
    lock.lock();
    stream_->SetExtras(std::move(extras));
    if (!refusal.ok()) stream_->Abort(refusal);
    if (!stream_->has_ended()) Start(context);
  }

 private:
  Client& client() const { return streams_.hub_->core().client(); }

  absl::Status Prepare(ClientExtras& extras) {
    const ClientContext& context = client().context();
    const Lineage* parent = options_.parent.lineage();
    const Duration timeout =
        std::max<Duration>(options_.timeout.value_or(kForever), Duration::zero());
    deadline_ = std::max(std::min({options_.deadline, After(context.clock.Now(), timeout),
                                   parent != nullptr ? parent->deadline : kNever}),
                         Instant{});
    extras.info.method = method_;
    extras.info.is_stream = true;
    extras.info.deadline = deadline_;
    const absl::Status refusal =
        extras.Prepare(std::move(options_.metadata), options_.parent,
                       context.options.interceptors.client, context.barrier, context.clock);
    if (!refusal.ok() || parent == nullptr) return refusal;
    extras.parent_watch.emplace(parent->cancelled, [stream = stream_.get()] {
      const StreamLock lock = stream->hub().Lock();
      stream->Abort(ParentWasCancelled());
    });
    return absl::OkStatus();
  }

  // The server's limit on a message is not known yet, so the open has one message at most.
  Message FirstRecords() {
    Outflow& outflow = stream_->outflow();
    BatchWriter batch(BatchWriter::kMostBytes);
    batch.Add({.type = wire::RecordType::kOpen, .stream = stream_->id()});
    if (outflow.next() == Outflow::Next::kSmall) outflow.PackSmall(stream_->id(), batch, 1);
    if (outflow.is_end_next()) outflow.PackSmall(stream_->id(), batch);
    stream_->OnSent();
    return batch.Finish({}, streams_.hub_->pool());
  }

  void Start(const Context& context) {
    ClientCall& call =
        client().NewOwnCall(method_, FirstRecords(), deadline_,
                            [self = std::static_pointer_cast<Opening>(shared_from_this())](
                                absl::StatusOr<MsgBuf> reply) { self->OnReply(std::move(reply)); });
    client().AddToRequest(call, context);
    call.extras->opens_stream = true;
    call.waits_for_ready = options_.wait_for_ready;
    call_ = &call;
    stream_->OnOpenStarted(IdOf(call));
    starter_(client(), call, {.hash_key = options_.hash_key});
  }

  void OnReply(absl::StatusOr<MsgBuf> reply) {
    const StreamLock lock = streams_.hub_->Lock();
    stream_->OnOpenEnded(call_->extras->info.reply_metadata);
    auto* session = static_cast<ClientSession*>(call_->extras->answered_by);
    if (reply.ok() && (reply->size() < sizeof(wire::BatchHead) || session->agreed() == nullptr))
      reply = MalformedAnswer();
    if (!reply.ok()) return stream_->Break(reply.status(), /*tell_peer=*/false);

    const auto head = wire::Load<wire::BatchHead>(reply->data());
    ClientCarrier& carrier = streams_.CarrierFor(*session, head.carrier);
    if (stream_->has_ended())
      return carrier.Say(wire::ResetOf(stream_->id(), stream_->status().code()));
    carrier.Add(stream_);
    carrier.TakeHead(head, /*exchanges_if_more=*/1);
    carrier.TakeRecords(std::span(*reply).subspan(sizeof(head)), {});
    if (stream_->has_ended()) return;
    carrier.Say({.type = wire::RecordType::kAttach, .stream = stream_->id()});
    stream_->SetDeadline(deadline_);
    stream_->Attach();
  }

  ClientStreams& streams_;
  const std::shared_ptr<ClientEnd> stream_;
  const MethodId method_;
  StreamOptions options_;
  Starter starter_;
  const absl::Status refusal_;  // Given only after the interceptors have seen the stream.
  Instant deadline_ = kNever;
  const ClientCall* call_ = nullptr;
};

ClientStream ClientStreams::Refused(const absl::Status& why) {
  auto stream = std::make_shared<ClientEnd>(std::make_shared<Hub>(), 0, 0);
  stream->EndAtOnce(why);
  return ClientStream(std::move(stream));
}

absl::Status ClientStreams::CheckLimit() const {
  const Limits& limits = hub_->core().options().limits;
  if (hub_->counts.client_streams > limits.max_streams) {
    return absl::ResourceExhaustedError(
        absl::StrCat("this endpoint is at its max_streams of ", limits.max_streams));
  }
  return absl::OkStatus();
}

ClientStream ClientStreams::Open(MethodId method, StreamOptions options, Starter starter) {
  if (hub_->inherited()) return Refused(Inherited());
  const std::optional<Message> request = std::exchange(options.request, std::nullopt);
  const StreamLock lock = hub_->Lock();
  if (is_closed_) return Refused(absl::CancelledError("the endpoint was destroyed"));
  auto stream =
      std::make_shared<ClientEnd>(hub_, ++opened_, hub_->core().options().limits.max_message_bytes);
  if (method >= kFirstReservedMethod)
    stream->Abort(absl::InvalidArgumentError(absl::StrCat("method ", method, " is reserved")));
  if (request) {
    stream->TryWrite({}, &*request);
    stream->CloseWrites();
  }
  hub_->QueueStream(*std::make_shared<Opening>(*this, stream, method, std::move(options),
                                               std::move(starter), CheckLimit()));
  return ClientStream(std::move(stream));
}

void ClientStreams::Close() {
  const StreamLock lock = hub_->Lock();
  is_closed_ = true;
}

ClientCarrier& ClientStreams::CarrierFor(ClientSession& session, uint64_t id) {
  std::shared_ptr<ClientCarrier>& carrier = carriers_[{&session, id}];
  if (carrier == nullptr) {
    carrier = std::make_shared<ClientCarrier>(*hub_, session, id, [this, &session, id] {
      carriers_.erase({&session, id});
      session.SetHasStreams(!CarriersOf(session).empty());
    });
    session.SetHasStreams(true);
  }
  return *carrier;
}

std::vector<std::shared_ptr<ClientCarrier>> ClientStreams::CarriersOf(
    const ClientSession& session) const {
  std::vector<std::shared_ptr<ClientCarrier>> found;
  for (auto at = carriers_.lower_bound({&session, 0});
       at != carriers_.end() && at->first.first == &session; ++at) {
    found.push_back(at->second);
  }
  return found;
}

void ClientStreams::OnPush(ClientSession& session, std::span<const std::byte> batch) {
  constexpr size_t kMostCarriersMadeByPushes = 16;
  const auto head = wire::Load<wire::BatchHead>(batch.data());
  StreamLock lock = hub_->Lock();
  // The readers run first, since they are waiting and the acknowledgement is not urgent.
  if (const auto found = carriers_.find({&session, head.carrier}); found != carriers_.end()) {
    const std::shared_ptr<ClientCarrier> carrier = found->second;
    hub_->RunStreamsAfter([&] { carrier->TakeRecords(batch.subspan(sizeof(head)), {}); }, lock);
    return carrier->TakeHead(head, /*exchanges_if_more=*/1);
  }
  // A carrier that has been forgotten here is made again, to acknowledge the push.
  if (CarriersOf(session).size() < kMostCarriersMadeByPushes)
    CarrierFor(session, head.carrier).TakeHead(head, /*exchanges_if_more=*/1);
}

void ClientStreams::OnRenewed(ClientSession& session) {
  const StreamLock lock = hub_->Lock();
  for (const std::shared_ptr<ClientCarrier>& carrier : CarriersOf(session)) carrier->Rebind();
}

void ClientStreams::OnConnectionLost(ClientSession& session, const absl::Status& why) {
  const StreamLock lock = hub_->Lock();
  for (const std::shared_ptr<ClientCarrier>& carrier : CarriersOf(session)) carrier->Close(why);
}

}  // namespace flit::internal
