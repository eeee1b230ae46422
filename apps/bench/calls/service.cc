#include "flit/apps/bench/calls/service.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/workload/payload.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/units.h"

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

void ReplyWithReceipt(Request request, std::span<const std::byte> body) {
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
  add(kCheckedSink, "checked_sink", [](Request&& request) {
    const std::span<const std::byte> body = request.body();
    ReplyWithReceipt(std::move(request), body);
  });
  add(kSource, "source", [this](Request&& request) { Source(std::move(request), /*fill=*/false); });
  add(kFilledSource, "filled_source",
      [this](Request&& request) { Source(std::move(request), /*fill=*/true); });
  add(kBulkSink, "bulk_sink",
      [this](Request&& request) { BulkSink(std::move(request), /*check=*/false); });
  add(kCheckedBulkSink, "checked_bulk_sink",
      [this](Request&& request) { BulkSink(std::move(request), /*check=*/true); });
  add(kBulkSource, "bulk_source",
      [this](Request&& request) { BulkSource(std::move(request), /*fill=*/false); });
  add(kFilledBulkSource, "filled_bulk_source",
      [this](Request&& request) { BulkSource(std::move(request), /*fill=*/true); });
  if (!endpoint.Register(std::move(methods)).ok()) std::abort();  // The ids are distinct constants.
}

absl::Status Service::CheckSize(uint64_t size) const {
  if (size <= max_message_bytes_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("a payload of ", size, " bytes is over the server's limit of ",
                   apps::FormatSize(max_message_bytes_), " (its --max-message)"));
}

absl::StatusOr<SharedBuf> Service::PayloadFor(const Request& request, bool fill) {
  const std::optional<SourceRequest> wanted = FromBytes<SourceRequest>(request.body());
  if (!wanted) return absl::InvalidArgumentError("not a SourceRequest");
  if (absl::Status status = CheckSize(wanted->size); !status.ok()) return status;
  if (!fill && source_.size() == wanted->size) return source_;

  absl::StatusOr<MsgBuf> payload = request.TryAllocate(wanted->size, kUninitialized);
  if (!payload.ok()) return payload.status();
  // The shared one is filled too: untouched pages would all be one page of zeros, always cached.
  FillPayload(*payload, wanted->call);
  if (fill) return std::move(*payload).Share();
  return source_ = std::move(*payload).Share();
}

void Service::Source(Request request, bool fill) {
  absl::StatusOr<SharedBuf> payload = PayloadFor(request, fill);
  if (!payload.ok()) return std::move(request).Fail(payload.status());
  std::move(request).Reply(*std::move(payload));
}

void Service::BulkSink(Request request, bool check) {
  const BulkHandle handle = request.bulk();
  const absl::Status status = CheckSize(handle.size());
  absl::StatusOr<MsgBuf> room =
      status.ok() ? request.TryAllocate(handle.size(), kUninitialized) : status;
  if (!room.ok()) return std::move(request).Fail(room.status());
  handle.Pull(0, *std::move(room),
              [check, request = std::move(request)](absl::StatusOr<MsgBuf> payload) mutable {
                if (!payload.ok()) return std::move(request).Fail(payload.status());
                check ? ReplyWithReceipt(std::move(request), *payload) : std::move(request).Reply();
              });
}

void Service::BulkSource(Request request, bool fill) {
  absl::StatusOr<SharedBuf> payload = PayloadFor(request, fill);
  if (!payload.ok()) return std::move(request).Fail(payload.status());
  request.bulk().Push(0, *std::move(payload));
  std::move(request).Reply();
}

}  // namespace flit::bench
