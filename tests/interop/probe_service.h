// The service of probe.proto, for one dispatch thread.
#pragma once

#include <unistd.h>

#include <map>
#include <string>

#include "absl/strings/cord.h"
#include "tests/interop/probe.flit.h"

namespace flit::testing {

class ProbeService final : public probe::Probe::Service {
 public:
  explicit ProbeService(Endpoint& endpoint) : endpoint_(endpoint) {}

 private:
  using Nothing = probe::Nothing;
  using Sample = probe::Sample;

  static constexpr Duration kCheckInterval = std::chrono::milliseconds(10);

  absl::Status EchoBlocking(const CallContext&, const Sample& request, Sample& response) override {
    ++counts_["echoed"];
    response = request;
    return absl::OkStatus();
  }

  Task<absl::Status> ChatAsync(ServerReaderWriter<Sample, Sample>& stream) override {
    while (const std::optional<Sample> sample = co_await stream.ReadAsync()) {
      if (sample->text() == "stop") break;
      co_await stream.WriteAsync(*sample);
    }
    ++counts_[stream.status().ok() ? "chats finished" : "chats broken"];
    co_return absl::OkStatus();
  }

  absl::Status InspectBlocking(const CallContext& context, const probe::Order& order,
                               probe::Seen& seen) override {
    for (const auto& [key, value] : context.metadata()) {
      probe::Entry& entry = *seen.add_metadata();
      entry.set_key(key);
      entry.set_value(value);
    }
    if (context.deadline() != kNever)
      seen.set_seconds_left(
          std::chrono::duration<double>(context.deadline() - endpoint_.Now()).count());
    seen.set_key(context.peer().key);
    seen.set_process(getpid());
    seen.mutable_counts()->insert(counts_.begin(), counts_.end());
    for (const probe::Entry& entry : order.reply_metadata())
      context.AddReplyMetadata(entry.key(), entry.value());
    return absl::OkStatus();
  }

  void Fail(probe::Order&& order, Responder<Nothing> responder) override {
    absl::Status status(static_cast<absl::StatusCode>(order.code()), order.text());
    for (const probe::Entry& entry : order.payloads())
      status.SetPayload(entry.key(), absl::Cord(entry.value()));
    for (const probe::Entry& entry : order.reply_metadata())
      responder.AddReplyMetadata(entry.key(), entry.value());
    order.refuse() ? std::move(responder).Refuse(status) : std::move(responder).Fail(status);
  }

  Task<absl::StatusOr<Nothing>> HangAsync(const CallContext& context, const Sample&) override {
    ++counts_["hanging"];
    while (!is_released_ && !context.cancelled()) co_await endpoint_.Sleep(kCheckInterval);
    --counts_["hanging"];
    counts_["cancelled"] += context.cancelled() ? 1 : 0;
    co_return Nothing();
  }

  Task<absl::StatusOr<Nothing>> HangSafelyAsync(const CallContext& context,
                                                const Sample& sample) override {
    return HangAsync(context, sample);
  }

  absl::Status ReleaseBlocking(const CallContext&, const Nothing&, Nothing&) override {
    is_released_ = true;
    return absl::OkStatus();
  }

  Task<absl::Status> FloodAsync(const Sample& request, ServerWriter<Sample>& stream) override {
    Sample sample = request;
    for (bool is_open = true; is_open; is_open = co_await stream.WriteAsync(sample))
      sample.set_count(++counts_["flooded"]);
    ++counts_["floods ended"];
    co_return absl::OkStatus();
  }

  Task<absl::StatusOr<Sample>> UploadAsync(ServerReader<Sample, Sample>& stream) override {
    ++counts_["uploads begun"];
    while (!is_released_ && !stream.ended()) co_await endpoint_.Sleep(kCheckInterval);
    Sample total;
    while (const std::optional<Sample> sample = co_await stream.ReadAsync()) {
      total.set_count(total.count() + 1);
      ++counts_["uploaded"];
    }
    ++counts_[stream.status().ok() ? "uploads whole" : "uploads broken"];
    co_return total;
  }

  absl::Status SetServingBlocking(const CallContext&, const Sample& sample, Nothing&) override {
    endpoint_.SetServing(sample.count() != 0);
    return absl::OkStatus();
  }

  Endpoint& endpoint_;
  std::map<std::string, int> counts_;
  bool is_released_ = false;
};

}  // namespace flit::testing
