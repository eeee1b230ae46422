#include "flit/apps/pm/client/link.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/client/call_pipe.h"
#include "flit/apps/pm/protocol/rdma_port.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {
namespace {

absl::Status Malformed(const Place& place) {
  return absl::InternalError(absl::StrCat(place.address, " gave a malformed answer"));
}

absl::Status Explain(const Place& place, const absl::Status& status) {
  if (!absl::IsUnimplemented(status)) return status;
  return absl::UnimplementedError(absl::StrCat(place.address, " serves no persistent memory"));
}

// The client's end of a connection, or why there will be none.
absl::StatusOr<std::unique_ptr<Initiator>> Initiate(const OpenOptions& options) {
  if (options.path == Path::kRpc) return absl::FailedPreconditionError("the client chose it");
  if (options.access == Access::kRead) {
    return absl::FailedPreconditionError("reads always travel in calls");
  }
  if (options.rdma == nullptr) return absl::FailedPreconditionError("the client has no RDMA port");
  return options.rdma->NewInitiator();
}

}  // namespace

Task<absl::StatusOr<Description>> Describe(Endpoint& endpoint, Place place) {
  Session session = endpoint.Connect(place.address);
  std::string request;
  apps::ByteWriter(request).Text(place.name);
  const CallLimits limits = {.timeout = place.options.timeout};
  const absl::StatusOr<MsgBuf> reply =
      co_await session.CallAsync(kDescribe, session.Copy(request), limits);
  if (!reply.ok()) co_return Explain(place, reply.status());
  const std::optional<Description> description = ParseDescription(reply->text());
  if (!description) co_return Malformed(place);
  co_return *description;
}

Task<absl::StatusOr<Link>> OpenLink(Endpoint& endpoint, Place place, EpochRule rule,
                                    uint64_t epoch) {
  const OpenOptions& options = place.options;
  OpenRequest request = {place.name, options.access, options.range, rule, epoch};
  if (options.access == Access::kReadWrite) request.least_path = options.path.value_or(Path::kRpc);
  const absl::StatusOr<std::unique_ptr<Initiator>> initiator = Initiate(options);
  if (initiator.ok()) {
    request.best_path = options.path.value_or(Path::kNative);
    request.offer = (*initiator)->Offer();
  } else if (request.least_path != Path::kRpc) {
    co_return absl::FailedPreconditionError(
        absl::StrCat("the ", NameOf(request.least_path),
                     " path cannot be used: ", initiator.status().message()));
  }

  Session session = endpoint.Connect(place.address);
  const CallLimits limits = {.timeout = options.timeout};
  PendingCall call = session.CallAsync(kOpen, session.Copy(Encode(request)), limits);
  const absl::StatusOr<MsgBuf> bytes = co_await call;
  if (!bytes.ok()) co_return Explain(place, bytes.status());
  const std::optional<OpenReply> reply = ParseOpenReply(bytes->text());
  if (!reply || reply->path > request.best_path || reply->path < request.least_path) {
    co_return Malformed(place);
  }

  Link link;
  link.region = reply->region;
  link.info = {.size = reply->region.size,
               .range = reply->range,
               .access = options.access,
               .epoch = reply->region.epoch,
               .durability = reply->region.durability,
               .path = reply->path,
               .path_reason = reply->path_reason};
  if (!initiator.ok()) link.info.path_reason = std::string(initiator.status().message());
  if (reply->path == Path::kOneSided && options.path) link.info.path_reason = "the client chose it";
  link.pipe =
      std::make_shared<CallPipe>(endpoint, std::move(session), reply->handle, options.timeout);
  if (reply->path == Path::kRpc) co_return link;

  const apps::Later<absl::StatusOr<std::shared_ptr<Pipe>>> connected;
  (*initiator)
      ->Connect(endpoint, reply->answer, reply->path, link.pipe, options.timeout,
                connected.Callback());
  absl::StatusOr<std::shared_ptr<Pipe>> pipe = co_await connected;
  if (!pipe.ok()) {
    link.pipe->Close(pipe.status(), {});
    co_return pipe.status();
  }
  link.pipe = *std::move(pipe);
  co_return link;
}

}  // namespace flit::pm::internal
