// Stores flit-masstree's keys in a Redis on loopback, and keeps pipelines of GETs in flight to it.
// It speaks the protocol itself, since a client library that allocates for each reply would be
// slower than the server.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <string>
#include <vector>

#include "flit/apps/cli/command_line.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/masstree/bench/dataset.h"
#include "flit/apps/support/errors.h"
#include "flit/base/descriptor.h"

namespace flit::masstree::bench {
namespace {

constexpr auto kLongestSilence = std::chrono::seconds(30);

struct Flags {
  uint64_t port = 0;
  uint64_t connections = 1;
  uint64_t window = 64;
  uint64_t keys = 1'000'000;
  Duration duration = std::chrono::seconds(3);
};

// One connection, with one batch of commands at a time. It polls, as flit-masstree's client does.
class Pipeline {
 public:
  absl::Status Connect(uint16_t port) {
    const sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int on = 1;
    if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
        setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0) {
      return apps::SystemError("cannot connect to Redis");
    }
    return absl::OkStatus();
  }

  void Set(std::string_view key) {
    commands_.append("*3\r\n$3\r\nSET\r\n$8\r\n").append(key).append("\r\n$8\r\n");
    commands_.append(TagOf(key).text()).append("\r\n");
    expected_.append("+OK\r\n");
  }

  void Get(std::string_view key) {
    commands_.append("*2\r\n$3\r\nGET\r\n$8\r\n").append(key).append("\r\n");
    expected_.append("$8\r\n").append(TagOf(key).text()).append("\r\n");
  }

  // Sends what was added, and checks the replies that have come.
  absl::Status Poll() {
    if (!commands_.empty()) {
      const ssize_t sent = send(socket_.get(), commands_.data(), commands_.size(), MSG_NOSIGNAL);
      if (sent < 0) return apps::SystemError("cannot send to Redis");
      commands_.erase(0, sent);
      give_up_ = Instant::clock::now() + kLongestSilence;
    }
    std::array<char, 16384> bytes;
    const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN && Instant::clock::now() < give_up_) return absl::OkStatus();
    if (size <= 0) return absl::UnavailableError("Redis has stopped answering");
    if (!expected_.starts_with(std::string_view(bytes.data(), size))) {
      return absl::DataLossError("Redis gave a wrong answer");
    }
    expected_.erase(0, size);
    return absl::OkStatus();
  }

  bool idle() const { return expected_.empty(); }

 private:
  internal::UniqueFd socket_{socket(AF_INET, SOCK_STREAM, 0)};
  std::string commands_;
  std::string expected_;
  Instant give_up_;
};

absl::Status Fill(Pipeline& pipeline, const Flags& flags) {
  for (uint64_t next = 0; next < flags.keys || !pipeline.idle();) {
    const uint64_t end = pipeline.idle() ? std::min(flags.keys, next + flags.window) : next;
    for (; next < end; ++next) pipeline.Set(KeyOf(next).text());
    if (absl::Status status = pipeline.Poll(); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<double> GetRate(std::vector<Pipeline>& pipelines, const Flags& flags,
                               Duration duration) {
  const uint64_t depth = flags.window / pipelines.size();
  const Instant start = Instant::clock::now();
  Random random(start.time_since_epoch().count());
  for (uint64_t gets = 0;;) {
    const std::chrono::duration<double> elapsed = Instant::clock::now() - start;
    if (elapsed >= duration) return static_cast<double>(gets) / elapsed.count();
    for (Pipeline& pipeline : pipelines) {
      if (pipeline.idle()) {
        for (uint64_t i = 0; i < depth; ++i) pipeline.Get(KeyOf(random.Below(flags.keys)).text());
      }
      if (absl::Status status = pipeline.Poll(); !status.ok()) return status;
      if (pipeline.idle()) gets += depth;
    }
  }
}

absl::Status Run(const Flags& flags) {
  if (flags.window % flags.connections != 0) {
    return apps::UsageError("--connections must divide --window");
  }
  std::vector<Pipeline> pipelines(flags.connections);
  absl::Status status;
  for (Pipeline& pipeline : pipelines) status.Update(pipeline.Connect(flags.port));
  if (status.ok()) status = Fill(pipelines.front(), flags);
  if (status.ok()) status = GetRate(pipelines, flags, flags.duration / 10).status();  // To warm up.
  if (!status.ok()) return status;
  const absl::StatusOr<double> rate = GetRate(pipelines, flags, flags.duration);
  if (!rate.ok()) return rate.status();
  apps::Report report;
  report.Set("operations_per_s", *rate);
  report.Print(/*json=*/true);
  return absl::OkStatus();
}

}  // namespace
}  // namespace flit::masstree::bench

int main(int argc, char** argv) {
  flit::masstree::bench::Flags flags;
  flit::apps::Program program("redis-load", "Measures Redis, for tools/compare.");
  flit::apps::Command command = program.Add("get", "Store the keys, and measure GETs",
                                            [&] { return flit::masstree::bench::Run(flags); });
  command.Count("--port", flags.port, 1, UINT16_MAX, "Of Redis, on loopback");
  command.Require("--port");
  command.Count("--connections", flags.connections, 1, 1024, "They share the window");
  command.Count("--window", flags.window, 1, 1024, "GETs in flight");
  command.Count("--keys", flags.keys, 1, flit::masstree::bench::Word::kMask, "How many to store");
  command.Time("--duration", flags.duration, std::chrono::milliseconds(1), "How long to measure");
  return program.Main(argc, argv);
}
