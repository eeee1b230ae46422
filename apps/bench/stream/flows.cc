#include "flit/apps/bench/stream/flows.h"

#include "flit/apps/bench/stream/stream_methods.h"
#include "flit/apps/bench/workload/plain_bytes.h"

namespace flit::bench::stream {

Flows::Flows(Endpoint& endpoint, Session& session, const Flow& flow)
    : endpoint_(endpoint),
      session_(session),
      flow_(flow),
      payloads_(endpoint),
      stream_(session.OpenStream(flow.is_upload ? kTakeMany : kGiveMany)) {}

absl::Status Flows::ByStream(uint64_t count) {
  return endpoint_.RunUntilDone(flow_.is_upload ? Upload(count) : Download(count));
}

absl::Status Flows::WhyEnded() const {
  return stream_.status().ok() ? absl::DataLossError("the stream ended early") : stream_.status();
}

Task<absl::Status> Flows::Upload(uint64_t count) {
  co_await payloads_.Write(stream_, flow_.size, count);
  co_await stream_.WriteAsync("");
  const std::optional<SharedBuf> receipt = co_await stream_.ReadAsync();
  if (!receipt) co_return WhyEnded();
  co_return FromBytes<uint64_t>(*receipt) == count
      ? absl::OkStatus()
      : absl::DataLossError("the server read another number of messages");
}

Task<absl::Status> Flows::Download(uint64_t count) {
  const Batch batch = {flow_.size, count};
  co_await stream_.WriteAsync(stream_.Copy(BytesOf(batch)));
  for (; count != 0; --count) {
    const std::optional<SharedBuf> message = co_await stream_.ReadAsync();
    if (!message) co_return WhyEnded();
    if (message->size() != flow_.size)
      co_return absl::DataLossError("a message has the wrong size");
  }
  co_return absl::OkStatus();
}

absl::Status Flows::ByCalls(uint64_t count) {
  calls_to_start_ = count;
  while (calls_to_start_ != 0 && calls_in_flight_ < flow_.window) Call();
  while (calls_in_flight_ != 0) endpoint_.RunOnce();
  return failure_;
}

void Flows::Call() {
  --calls_to_start_;
  ++calls_in_flight_;
  session_.Call(flow_.is_upload ? kTake : kGive,
                flow_.is_upload ? payloads_.Of(flow_.size) : session_.Copy(BytesOf(flow_.size)),
                [this](absl::StatusOr<MsgBuf>&& reply) {
                  --calls_in_flight_;
                  if (!reply.ok() || reply->size() != (flow_.is_upload ? 0 : flow_.size))
                      [[unlikely]] {
                    failure_.Update(reply.ok() ? absl::DataLossError("a reply has the wrong size")
                                               : reply.status());
                    calls_to_start_ = 0;
                  }
                  if (calls_to_start_ != 0) Call();
                });
}

}  // namespace flit::bench::stream
