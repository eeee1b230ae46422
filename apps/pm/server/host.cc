#include "flit/apps/pm/server/host.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/support/later.h"
#include "flit/apps/support/methods.h"

namespace flit::pm::internal {
namespace {

constexpr uint64_t kLastEpoch = uint64_t{1} << 62;

absl::Status Malformed() { return absl::InvalidArgumentError("the request is malformed"); }

absl::Status CheckEpoch(const OpenRequest& asked, const Description& region, Range range) {
  if (asked.rule == EpochRule::kNextIfStill && asked.epoch != region.epoch)
    return MovedOnError(region.epoch);
  if (asked.access == Access::kRead) return absl::OkStatus();
  if (!asked.as_replica()) {
    if (region.stamp.set == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("region ", asked.region, " is one of ", region.stamp.replicas,
                     " replicas, and is written only with the others"));
  }
  if (range.length != region.size) {
    return absl::FailedPreconditionError("a replica can be opened to write only as a whole");
  }
  if (asked.epoch > kLastEpoch) return Malformed();
  const uint64_t least = region.epoch + (asked.rule == EpochRule::kReplicaAbove ? 1 : 0);
  return asked.epoch >= least ? absl::OkStatus() : MovedOnError(region.epoch);
}

}  // namespace

absl::Status Host::AddRegion(const RegionSpec& spec, OpenedMedium opened) {
  const absl::StatusOr<Metadata> metadata = LoadOrFormat(*opened.medium, spec, opened.created);
  if (!metadata.ok()) return metadata.status();
  stores_.emplace(spec.name,
                  std::make_unique<Store>(spec.name, std::move(opened.medium), *metadata));
  return absl::OkStatus();
}

absl::Status Host::SetGrants(std::vector<Grant> grants) {
  if (fork.inherited()) return InheritedError();
  if (absl::Status status = CheckGrants(grants, options_.regions); !status.ok()) return status;
  grants_ = std::move(grants);
  needs_key_ |= !grants_.empty();
  handles_.ForEachLive([this](Handle& handle) {
    const Rights& rights = handle.rights();
    const uint64_t size = stores_.at(rights.region)->Describe().size;
    if (!(needs_key_ && rights.key.empty()) &&
        Authorise(grants_, rights.key, rights.region, size, rights.access, rights.range).ok())
      return;
    handle.Stop(absl::PermissionDeniedError("the handle has been revoked"));
  });
  return absl::OkStatus();
}

// The handlers keep this object alive for as long as anything of the endpoint's can call it.
void Host::Serve(Endpoint& endpoint, const NewBackground& new_background) {
  if (fork.inherited()) {
    for (const MethodId method : {kDescribe, kOpen, kExecute, kClose})
      endpoint.Handle(method, [](Request request) { std::move(request).Fail(InheritedError()); });
    return;
  }
  if (std::exchange(endpoint_, &endpoint) != nullptr) {
    std::fputs("flit: pm::Service::Serve was called twice; a service has one endpoint\n", stderr);
    std::abort();
  }
  for (const auto& [name, store] : stores_) store->Attach(new_background(), new_background());
  const std::shared_ptr<Host> self = shared_from_this();
  const auto serve = [&](MethodId id, const char* name, Handler handler) {
    apps::ServeMethod(endpoint, {.id = id, .name = name, .handler = std::move(handler)});
  };
  serve(kDescribe, "pm.Describe",
        [self](Request request) { self->OnDescribe(std::move(request)); });
  serve(kOpen, "pm.Open",
        AsHandler([self](Request request) { return self->OnOpen(std::move(request)); }));
  serve(kExecute, "pm.Execute", [self](Request request) { self->OnExecute(std::move(request)); });
  serve(kClose, "pm.Close", [self](Request request) { self->OnClose(std::move(request)); });
}

absl::StatusOr<Store*> Host::Find(const std::string& region) const {
  if (fork.inherited()) return InheritedError();
  if (const auto found = stores_.find(region); found != stores_.end()) return found->second.get();
  return absl::NotFoundError(
      absl::StrCat("there is no region named '", region.substr(0, kLongestName), "'"));
}

ServiceStats Host::stats() const {
  if (fork.inherited()) return {};
  ServiceStats stats = stats_;
  for (const auto& [name, store] : stores_) stats.syncs += store->syncs();
  handles_.ForEachLive([&](const Handle& /*handle*/) { ++stats.handles; });
  return stats;
}

absl::StatusOr<Host::Admission> Host::Admit(const OpenRequest& asked,
                                            const std::string& key) const {
  if (needs_key_ && key.empty()) {
    return absl::PermissionDeniedError(
        "the service allows only what it has granted to keys, and its endpoint has no keys");
  }
  const absl::StatusOr<Store*> store = Find(asked.region);
  if (!store.ok()) return store.status();
  const Description region = (*store)->Describe();
  const absl::StatusOr<Range> range =
      Authorise(grants_, key, asked.region, region.size, asked.access, asked.range);
  if (!range.ok()) return range.status();
  if (!(*store)->failure().ok()) return (*store)->failure();
  if (absl::Status status = CheckEpoch(asked, region, *range); !status.ok()) return status;
  return Admission{*store, {key, asked.region, asked.access, *range}};
}

std::string Host::WhyNoConnection(Store& store, const Rights& rights) const {
  if (rights.access == Access::kRead || rights.range.length == 0)
    return "there is nothing to write";
  if (options_.rdma == nullptr) return "the server has no RDMA port";
  if (!rights.key.empty() && !options_.allow_cleartext_rdma) {
    return "the session is encrypted, and the server does not allow cleartext RDMA";
  }
  if (options_.client_bytes_per_s != 0)
    return "the server has a rate limit, which RDMA would bypass";
  if (store.medium().mapping().empty()) return "the region is an ordinary file";
  return "";
}

Task<absl::StatusOr<std::unique_ptr<Target>>> Host::Expose(const Admission& admission,
                                                           const OpenRequest& asked) {
  using Result = absl::StatusOr<std::unique_ptr<Target>>;
  const std::string obstacle = WhyNoConnection(*admission.store, admission.rights);
  if (!obstacle.empty()) co_return absl::FailedPreconditionError(obstacle);
  Medium& medium = admission.store->medium();
  const Range range = admission.rights.range;
  const Exposure exposure = {.memory = medium.mapping().subspan(range.offset, range.length),
                             .offset = range.offset,
                             .native = asked.best_path == Path::kNative &&
                                       medium.durability() == Durability::kPersistentMemory};
  const auto result = std::make_shared<Result>();
  const apps::Later<Result> exposed;
  admission.store->chores().Run(
      [result, exposure, rdma = options_.rdma, offer = asked.offer] {
        *result = rdma->Expose(exposure, offer);
      },
      [result, done = exposed.Callback()]() mutable { done(std::move(*result)); });
  co_return co_await exposed;
}

void Host::BeginEpoch(const Admission& admission, const OpenRequest& asked) {
  Metadata& metadata = admission.store->metadata();
  metadata.epoch = asked.as_replica() ? asked.epoch : metadata.epoch + 1;
  metadata.written |= !asked.as_replica();
  handles_.ForEachLive([&](Handle& handle) {
    const Rights& rights = handle.rights();
    if (rights.access == Access::kReadWrite && rights.region == asked.region &&
        rights.range.Overlaps(admission.rights.range)) {
      handle.Stop(absl::AbortedError(absl::StrCat(
          "this writer has been fenced: another opened the region, in epoch ", metadata.epoch)));
    }
  });
}

std::shared_ptr<RateLimit> Host::LimitOf(const Peer& peer) {
  if (options_.client_bytes_per_s == 0) return nullptr;
  // A client's rate limit is kept after its handles close, or reopening would clear what it has
  // used.
  std::erase_if(limits_, [now = endpoint_->Now()](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->IsRested(now);
  });
  std::shared_ptr<RateLimit>& limit =
      limits_[peer.key.empty() ? peer.address.substr(0, peer.address.rfind(':')) : peer.key];
  if (limit == nullptr) limit = std::make_shared<RateLimit>(options_.client_bytes_per_s);
  return limit;
}

Task<absl::StatusOr<OpenReply>> Host::Open(OpenRequest asked, Peer peer) {
  absl::StatusOr<Admission> admission = Admit(asked, peer.key);
  if (!admission.ok()) co_return admission.status();
  Store& store = *admission->store;

  // The path is chosen first, so that a client which is refused has fenced nobody.
  OpenReply reply;
  std::unique_ptr<Target> target;
  if (asked.best_path != Path::kRpc) {
    absl::StatusOr<std::unique_ptr<Target>> exposed = co_await Expose(*admission, asked);
    reply.path_reason = std::string(exposed.status().message());
    if (exposed.ok()) {
      target = *std::move(exposed);
      reply.answer = target->Answer();
      const bool real = store.medium().durability() == Durability::kPersistentMemory;
      reply.path_reason = real ? target->WhyNotNative() : "the region is not persistent memory";
      const bool native = asked.best_path == Path::kNative && reply.path_reason.empty();
      reply.path = native ? Path::kNative : Path::kOneSided;
    }
    // Grants and epochs may have changed meanwhile.
    asked.range = admission->rights.range;
    admission = Admit(asked, peer.key);
    if (!admission.ok()) co_return admission.status();
  }
  if (reply.path < asked.least_path) {
    co_return absl::FailedPreconditionError(absl::StrCat(
        "the ", NameOf(asked.least_path), " path cannot be used: ", reply.path_reason));
  }
  if (absl::Status room = handles_.MakeRoom(endpoint_->Now()); !room.ok()) co_return room;

  const bool writes = asked.access == Access::kReadWrite;
  if (writes) BeginEpoch(*admission, asked);
  Handle::Setup setup = {*endpoint_,         store,         stats_,           admission->rights,
                         asked.as_replica(), LimitOf(peer), std::move(target)};
  const auto handle = std::make_shared<Handle>(std::move(setup));
  reply.handle = handles_.Add(handle);
  reply.region = store.Describe();
  reply.range = admission->rights.range;
  // Saved in both slots, so that damage to one cannot turn the epoch back.
  for (int slot = 0; writes && slot < 2; ++slot) {
    const apps::Later<absl::Status> saved;
    store.Save(saved.Callback());
    const absl::Status status = co_await saved;
    if (!status.ok()) handle->Stop(status);
  }
  if (!handle->status().ok()) co_return handle->status();
  co_return reply;
}

void Host::OnDescribe(Request request) const {
  apps::ByteReader reader(request.text());
  const OpenRequest asked = {.region = std::string(reader.Text())};
  const absl::StatusOr<Admission> admission =
      reader.ok() ? Admit(asked, request.peer().key) : Malformed();
  if (!admission.ok()) return std::move(request).Fail(admission.status());
  MsgBuf reply = request.Copy(Encode(admission->store->Describe()));
  std::move(request).Reply(std::move(reply));
}

Task<> Host::OnOpen(Request request) {
  std::optional<OpenRequest> asked = ParseOpenRequest(request.text());
  if (!asked) co_return std::move(request).Fail(Malformed());
  auto opening = Open(*std::move(asked), request.peer());
  const absl::StatusOr<OpenReply> reply = co_await opening;
  if (!reply.ok()) co_return std::move(request).Fail(reply.status());
  MsgBuf bytes = request.Copy(Encode(*reply));
  std::move(request).Reply(std::move(bytes));
}

void Host::OnExecute(Request request) {
  apps::ByteReader reader(request.text());
  Handle* const handle = handles_.Find(reader.U64(), request.peer().key);
  const uint64_t sequence = reader.U64();
  if (!reader.ok()) return std::move(request).Fail(Malformed());
  if (handle != nullptr) return handle->Accept(sequence, std::move(request));
  std::move(request).Fail(absl::AbortedError(
      "the server no longer has this handle, as after a restart; open the region again"));
}

void Host::OnClose(Request request) {
  const uint64_t number = apps::ByteReader(request.text()).U64();
  if (Handle* const handle = handles_.Find(number, request.peer().key)) {
    handle->Stop(absl::CancelledError("the handle was closed"));
    handles_.Remove(number);
  }
  std::move(request).Reply();
}

}  // namespace flit::pm::internal
