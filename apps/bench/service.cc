#include "flit/apps/bench/service.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/methods.h"
#include "flit/apps/bench/payload.h"
#include "flit/apps/bench/plain_bytes.h"
#include "flit/apps/common/units.h"

namespace flit::bench {
namespace {

void Echo(Request request) {
  if (request.body().size() <= kLargestCopiedPayload) {
    MsgBuf reply = request.Copy(request.body());
    std::move(request).Reply(std::move(reply));
  } else {
    SharedBuf reply = request.ShareBody();
    std::move(request).Reply(std::move(reply));
  }
}

void CheckedSink(Request request) {
  const std::span<const std::byte> body = request.body();
  SinkReceipt receipt = {.size = body.size(), .matches_key = MatchesItsKey(body), .key = 0};
  if (!body.empty())
    std::memcpy(&receipt.key, body.data(), std::min(body.size(), kPayloadKeyBytes));
  MsgBuf reply = request.Copy(BytesOf(receipt));
  std::move(request).Reply(std::move(reply));
}

}  // namespace

void Service::Serve(Endpoint& endpoint, size_t max_message_bytes) {
  max_message_bytes_ = max_message_bytes;
  std::vector<MethodDefinition> methods;
  const auto add = [&](MethodId id, const char* name, auto handler) {
    methods.push_back({.id = id, .name = name, .handler = [this, handler](Request request) {
                         ++handler_runs_;
                         handler(std::move(request));
                       }});
  };
  add(kEcho, "echo", [](Request&& request) { Echo(std::move(request)); });
  add(kSink, "sink", [](Request&& request) { std::move(request).Reply(); });
  add(kCheckedSink, "checked_sink", CheckedSink);
  add(kSource, "source", [this](Request&& request) { Source(std::move(request), /*fill=*/false); });
  add(kFilledSource, "filled_source",
      [this](Request&& request) { Source(std::move(request), /*fill=*/true); });
  if (!endpoint.Register(std::move(methods)).ok()) std::abort();  // The ids are distinct constants.
}

void Service::Source(Request request, bool fill) {
  const std::optional<SourceRequest> wanted = FromBytes<SourceRequest>(request.body());
  if (!wanted) return std::move(request).Fail(absl::InvalidArgumentError("not a SourceRequest"));
  if (wanted->size > max_message_bytes_) {
    return std::move(request).Fail(absl::ResourceExhaustedError(
        absl::StrCat("a reply of ", wanted->size, " bytes is over the server's limit of ",
                     apps::FormatSize(max_message_bytes_), " (its --max-message)")));
  }
  if (!fill && source_.size() == wanted->size) return std::move(request).Reply(source_);

  absl::StatusOr<MsgBuf> reply = request.TryAllocate(wanted->size);
  if (!reply.ok()) return std::move(request).Fail(reply.status());
  // The shared reply is filled too: untouched pages would all be one page of zeros, always cached.
  FillPayload(*reply, wanted->call);
  if (fill) return std::move(request).Reply(std::move(*reply));
  source_ = std::move(*reply).Share();
  std::move(request).Reply(source_);
}

}  // namespace flit::bench
