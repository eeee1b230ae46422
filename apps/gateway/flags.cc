#include "flit/apps/gateway/flags.h"

#include "flit/apps/startup/client_flags.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"

namespace flit::apps::gateway {

void Flags::AddTo(Command& command) {
  command.Address("--listen", listen,
                  "Where to listen, if not 127.0.0.1:50051, or with --to-grpc 127.0.0.1:31850");
  command.Option("--connect", "HOST:PORT[,...]", "",
                 "The servers; or dns:NAME:PORT for each of a name's; or file:PATH for a list",
                 [this](std::string_view text) {
                   // A host may also be named "dns" or "file".
                   const bool is_address = internal::ParseHostPort(text).ok();
                   if (!is_address && text.starts_with("file:")) {
                     list_file = text.substr(text.find(':') + 1);
                     return absl::OkStatus();
                   }
                   if (is_address || !text.starts_with("dns:")) return ParseServers(text, servers);
                   dns_name = text.substr(text.starts_with("dns:///") ? 7 : 4);
                   return internal::ParseHostPort(dns_name).status();
                 });
  command.Require("--connect");
  command.Flag("--to-grpc", to_grpc, "Take Flit calls, and pass them to gRPC servers");
  command.Flag("--grpc-health", grpc_health,
               "With --to-grpc, call only servers whose health service says SERVING");
  command.Flag("--insecure", insecure,
               "Serve other hosts without TLS, or with --to-grpc without a key");
  tls.AddTo(command);
  files.AddTo(command);
  command.Count("--threads", threads, 1, 256, "Threads that pass calls on");
  command.Size("--max-message", max_message, kMaxMessageBytes, "The largest message, either way");
  command.Time("--grace", grace, Duration::zero(), "How long calls may go on after SIGTERM");
  command.Time("--spin", spin, Duration::zero(), "How long a thread polls before sleeping");
  transport.AddTo(command);
}

absl::Status Flags::CheckMayListen(const std::string& address) const {
  const absl::StatusOr<internal::HostPort> parsed = internal::ParseHostPort(address);
  if (!parsed.ok()) return UsageError(std::string(parsed.status().message()));
  const bool is_protected = to_grpc ? transport.keys.keyring.has_value() : tls.given();
  if (is_protected || insecure || IsLoopback(parsed->host)) return absl::OkStatus();
  return UsageError("anyone who can reach " + address + " could make and read calls; give " +
                    (to_grpc ? "--key-file" : "--tls-cert and --tls-key") + ", or --insecure");
}

EndpointOptions Flags::FlitOptions() const {
  EndpointOptions options = transport.Options();
  options.spin = spin;
  options.limits.max_message_bytes = max_message;
  options.limits.reassembly_bytes_per_session =
      std::max<size_t>(options.limits.reassembly_bytes_per_session, max_message);
  return options;
}

absl::StatusOr<std::shared_ptr<const Schema>> Flags::LoadFiles() const {
  if (!files.given()) return nullptr;
  absl::StatusOr<Schema> schema = files.Load();
  if (!schema.ok()) return schema.status();
  if (schema->methods().empty()) return UsageError("the files have no service with a method");
  return std::make_shared<const Schema>(*std::move(schema));
}

}  // namespace flit::apps::gateway
