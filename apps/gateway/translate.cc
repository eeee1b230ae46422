#include "flit/apps/gateway/translate.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "apps/gateway/messages.pb.h"
#include "flit/apps/schema/schema.h"
#include "flit/apps/schema/status_details.h"

namespace flit::apps::gateway {
namespace {

using SystemClock = std::chrono::system_clock;

// gRPC's longest timeout is thousands of years, which would overflow a Duration.
constexpr Duration kLongestTimeout = std::chrono::years(100);

std::vector<grpc::Slice> SlicesOf(const grpc::ByteBuffer& bytes) {
  std::vector<grpc::Slice> slices;
  static_cast<void>(bytes.Dump(&slices));  // It fails only for a buffer that has no bytes.
  return slices;
}

bool BelongsToTransport(std::string_view key) {
  constexpr std::string_view kKeys[] = {"accept-encoding",  "connection", "content-length",
                                        "content-type",     "host",       "keep-alive",
                                        "proxy-connection", "te",         "transfer-encoding",
                                        "upgrade",          "user-agent", kDidNotRunKey};
  if (key.starts_with("grpc-")) return key != "grpc-trace-bin" && key != "grpc-tags-bin";
  return key.starts_with(':') || std::ranges::find(kKeys, key) != std::end(kKeys);
}

}  // namespace

grpc::ByteBuffer ToGrpcBytes(std::string_view bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size());
  return {&slice, 1};
}

grpc::ByteBuffer ShareWithGrpc(SharedBuf bytes) {
  constexpr size_t kLargestCopied = 8 << 10;
  if (bytes.size() <= kLargestCopied) return ToGrpcBytes(bytes.text());
  auto* const kept = new SharedBuf(std::move(bytes));
  const grpc::Slice slice(
      const_cast<std::byte*>(kept->data()), kept->size(),
      [](void* buffer) { delete static_cast<SharedBuf*>(buffer); }, kept);
  return {&slice, 1};
}

MsgBuf CopyBytesInto(const grpc::ByteBuffer& bytes, MsgBuf into) {
  auto* next = reinterpret_cast<uint8_t*>(into.data());
  for (const grpc::Slice& slice : SlicesOf(bytes))
    next = std::copy(slice.begin(), slice.end(), next);
  return into;
}

bool Parse(const grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  std::string whole;
  for (const grpc::Slice& slice : SlicesOf(bytes)) whole.append(slice.begin(), slice.end());
  return message.ParseFromString(whole);
}

Metadata ToFlitMetadata(const GrpcMetadata& metadata) {
  Metadata kept;
  for (const auto& [key, value] : metadata) {
    const std::string_view name(key.data(), key.size());
    if (!BelongsToTransport(name)) kept.Add(name, {value.data(), value.size()});
  }
  return kept;
}

Metadata ToGrpcMetadata(const Metadata& metadata) {
  Metadata kept;
  for (const auto& [key, value] : metadata) {
    const bool is_legal = key.ends_with("-bin") || std::ranges::all_of(value, absl::ascii_isprint);
    if (!BelongsToTransport(key)) kept.Add(is_legal ? key : key + "-bin", value);
  }
  return kept;
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  grpc_wire::RichStatus rich;
  rich.set_code(static_cast<int>(status.code()));
  rich.set_text(std::string(status.message()));
  for (const StatusDetail& detail : DetailsOf(status)) {
    grpc_wire::RichStatus::Detail& added = *rich.add_details();
    added.set_type_url(detail.type_url);
    added.set_value(detail.value);
  }
  return {static_cast<grpc::StatusCode>(status.code()), rich.text(),
          rich.details().empty() ? "" : rich.SerializeAsString()};
}

absl::Status ToFlitStatus(const grpc::Status& status) {
  absl::Status translated(static_cast<absl::StatusCode>(status.error_code()),
                          status.error_message());
  grpc_wire::RichStatus rich;
  if (status.ok() || !rich.ParseFromString(status.error_details())) return translated;
  for (const grpc_wire::RichStatus::Detail& detail : rich.details())
    AddDetail(translated, {detail.type_url(), detail.value()});
  return translated;
}

Duration TimeLeft(SystemClock::time_point deadline) {
  if (deadline == SystemClock::time_point::max()) return kForever;
  return std::clamp<Duration>(deadline - SystemClock::now(), {}, kLongestTimeout);
}

SystemClock::time_point ToGrpcDeadline(Instant deadline) {
  if (deadline == kNever) return SystemClock::time_point::max();
  return SystemClock::now() + std::min(deadline - Instant::clock::now(), kLongestTimeout);
}

std::string PathOf(const std::string& method) {
  return absl::StrCat("/", ServiceOf(method), "/", method.substr(method.rfind('.') + 1));
}

std::string MethodOf(const std::string& path) {
  std::string method = path.substr(path.starts_with('/') ? 1 : 0);
  std::ranges::replace(method, '/', '.');
  return PathOf(method) == path ? method : "";
}

}  // namespace flit::apps::gateway
