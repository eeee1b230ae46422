// Turns the parts of a gRPC call into those of a Flit call, and back.
#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/grpcpp.h>

#include <chrono>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "flit/rpc/context/metadata.h"
#include "flit/rpc/msg_buf.h"
#include "flit/transport/time.h"

namespace flit::apps::gateway {

using GrpcMetadata = std::multimap<grpc::string_ref, grpc::string_ref>;

// The trailer that tells a gRPC client that its call can safely be made again.
inline constexpr char kDidNotRunKey[] = "flit-did-not-run";

grpc::ByteBuffer ToGrpcBytes(std::string_view bytes);
// This one copies only a small message.
grpc::ByteBuffer ShareWithGrpc(SharedBuf bytes);
// `into` has the size of `bytes`.
MsgBuf CopyBytesInto(const grpc::ByteBuffer& bytes, MsgBuf into);
// `allocator` is an endpoint, or anything else that has its Allocate.
template <typename Allocator>
MsgBuf ToFlitBytes(const grpc::ByteBuffer& bytes, Allocator& allocator) {
  return CopyBytesInto(bytes, allocator.Allocate(bytes.Length(), kUninitialized));
}
bool Parse(const grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message);

// These two leave out the keys that belong to gRPC or HTTP/2 themselves.
Metadata ToFlitMetadata(const GrpcMetadata& metadata);
// gRPC takes only printable ASCII, unless the key ends in "-bin". So a key may get that ending.
Metadata ToGrpcMetadata(const Metadata& metadata);

grpc::Status ToGrpcStatus(const absl::Status& status);
absl::Status ToFlitStatus(const grpc::Status& status);

// Both take "no deadline" for what it is, which is kForever or kNever in Flit.
Duration TimeLeft(std::chrono::system_clock::time_point deadline);
std::chrono::system_clock::time_point ToGrpcDeadline(Instant deadline);

// "/shop.Cart/Add" for "shop.Cart.Add".
std::string PathOf(const std::string& method);
// The reverse. Empty unless `path` is the only path that has that name.
std::string MethodOf(const std::string& path);

}  // namespace flit::apps::gateway
