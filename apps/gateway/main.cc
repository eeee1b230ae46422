// flit-gateway: passes gRPC calls to Flit servers, or the reverse.

#include <grpc/support/log.h>

#include "flit/apps/cli/server_output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/gateway/flags.h"
#include "flit/apps/gateway/tune_for_grpc.h"
#include "flit/apps/schema/protobuf_versions.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::gateway {
namespace {

absl::Status Serve(const Flags& flags) {
  if (flags.max_message == 0) return UsageError("--max-message cannot be 0");
  if (flags.grpc_health && !flags.to_grpc) return UsageError("--grpc-health needs --to-grpc");
  TuneProcessForGrpc();
  CatchStopSignals();
  if (absl::Status status = QueueOutput(); !status.ok()) return status;
  flags.transport.keys.ReloadOnHangup();
  [[maybe_unused]] const QuietProtobuf quiet;
  // gRPC's lines may quote a peer.
  gpr_set_log_function(
      [](gpr_log_func_args* line) { PrintNote(std::string("gRPC: ") + line->message); });
  return flags.to_grpc ? ServeFlitClients(flags) : ServeGrpcClients(flags);
}

}  // namespace
}  // namespace flit::apps::gateway

int main(int argc, char** argv) {
  flit::apps::gateway::Flags flags;
  flit::apps::Program program("flit-gateway",
                              "Lets gRPC clients call Flit servers, or the reverse.");
  flit::apps::Command command = program.AddOnly([&] { return flit::apps::gateway::Serve(flags); });
  flags.AddTo(command);
  return program.Main(argc, argv);
}
