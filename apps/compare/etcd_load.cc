// Keeps a window of PUTs in flight to one member of etcd, through its gRPC API.

#include <chrono>
#include <random>
#include <string>

#include "absl/strings/str_format.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/compare/grpc_calls.h"

namespace flit::apps {
namespace {

constexpr uint64_t kKeys = 1'000'000;
constexpr int kKeyBytes = 16;
constexpr int kValueBytes = 64;

// A Protobuf field of bytes, few enough that their count fits in one byte.
std::string ShortField(int number, const std::string& bytes) {
  constexpr int kLengthDelimited = 2;
  return std::string{static_cast<char>(number << 3 | kLengthDelimited),
                     static_cast<char>(bytes.size())} +
         bytes;
}

// A PutRequest has its key in field 1 and its value in field 2.
grpc::ByteBuffer EncodePut(uint64_t key) {
  const grpc::Slice bytes(ShortField(1, absl::StrFormat("%0*d", kKeyBytes, key)) +
                          ShortField(2, std::string(kValueBytes, 'v')));
  return {&bytes, 1};
}

absl::Status Run(GrpcLoad load) {
  using Seconds = std::chrono::duration<double>;
  using Microseconds = std::chrono::duration<double, std::micro>;
  std::mt19937_64 random(std::random_device{}());
  load.method = "/etcdserverpb.KV/Put";
  load.make_request = [&] { return EncodePut(random() % kKeys); };
  const absl::StatusOr<Histogram> times = RunGrpcLoad(load);
  if (!times.ok()) return times.status();
  Report report;
  report.Set("puts", times->count());
  report.Set("puts_per_s", static_cast<double>(times->count()) / Seconds(load.duration).count());
  report.Set("p50_us", Microseconds(times->Percentile(0.5)).count());
  report.Set("p99_us", Microseconds(times->Percentile(0.99)).count());
  report.Print(/*json=*/true);
  return absl::OkStatus();
}

}  // namespace
}  // namespace flit::apps

int main(int argc, char** argv) {
  flit::apps::GrpcLoad load;
  flit::apps::Program program("etcd-load", "Measures etcd, for tools/compare.");
  flit::apps::Command put = program.Add("put", "Overwrites a million keys, at random",
                                        [&] { return flit::apps::Run(load); });
  put.Address("--connect", load.address, "The leader");
  put.Require("--connect");
  put.Count("--connections", load.connections, 1, 4096, "How many the PUTs are spread over");
  put.Count("--window", load.window, 1, 4096, "PUTs in flight");
  put.Time("--warm-up", load.warm_up, {}, "Not measured");
  put.Time("--duration", load.duration, std::chrono::milliseconds(1), "Measured");
  return program.Main(argc, argv);
}
