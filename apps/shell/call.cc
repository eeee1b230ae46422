// flit-cli call.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/shell/call_output.h"
#include "flit/apps/shell/commands.h"
#include "flit/apps/shell/requests.h"
#include "flit/apps/shell/target.h"
#include "flit/apps/support/errors.h"
#include "flit/rpc/protobuf/method_id.h"
#include "flit/rpc/stream.h"

namespace flit::apps::shell {
namespace {

struct CallFlags {
  // The path that `data` names, if it names one. "-" is standard input.
  std::optional<std::string> DataPath() const {
    if (!data.starts_with('@')) return std::nullopt;
    return data == "@" ? "-" : data.substr(1);
  }

  Target target;
  SchemaFlags files;
  std::string method;
  std::string data;
  bool raw = false;
  bool emit_defaults = false;
  bool verbose = false;
};

// Runs `cancel` on SIGINT or SIGTERM, so that the server hears of it. A second signal kills.
class CancelOnSignal {
 public:
  explicit CancelOnSignal(Function<void()> cancel) {
    CatchStopSignals();
    thread_ = std::jthread([cancel = std::move(cancel)]() mutable {
      WaitForStop();
      for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
      cancel();
    });
  }
  ~CancelOnSignal() { RequestStop(); }

 private:
  std::jthread thread_;
};

absl::StatusOr<MsgBuf> CallOnce(const CallFlags& flags, const Channel& channel, MethodId method,
                                std::string_view request) {
  Metadata reply_metadata;
  std::promise<absl::StatusOr<MsgBuf>> answer;
  std::future<absl::StatusOr<MsgBuf>> answered = answer.get_future();
  const CallId call =
      channel.Call(method, channel.Copy(request),
                   {.metadata = flags.target.metadata, .reply_metadata = &reply_metadata},
                   [answer = std::move(answer)](absl::StatusOr<MsgBuf> reply) mutable {
                     answer.set_value(std::move(reply));
                   });
  const CancelOnSignal canceller([&] { channel.Cancel(call); });
  absl::StatusOr<MsgBuf> reply = answered.get();
  if (flags.verbose) PrintMetadata(reply_metadata);
  return reply;
}

absl::Status Conclude(Types& types, const absl::Status& outcome) {
  PrintDetails(types, outcome);
  return DescribeFailure(outcome);
}

absl::Status CallWithBytes(const CallFlags& flags, const Channel& channel, MethodId method) {
  const std::optional<std::string> path = flags.DataPath();
  const absl::StatusOr<std::string> request =
      path ? ReadWhole(*path, kMaxMessageBytes) : flags.data;
  if (!request.ok()) return UsageError(std::string(request.status().message()));
  const absl::StatusOr<MsgBuf> reply = CallOnce(flags, channel, method, *request);
  if (reply.ok()) return EmitRaw(reply->text());
  const Schema none;
  Types types(none);
  return Conclude(types, reply.status());
}

// Bad input cancels the stream, so that the server does not take the part before it for the whole.
absl::Status WriteAll(Requests& requests, const ClientStream& stream) {
  while (true) {
    const absl::StatusOr<std::optional<std::string>> request = requests.Next();
    if (absl::IsCancelled(request.status())) return absl::OkStatus();
    if (!request.ok()) {
      stream.Cancel();
      return request.status();
    }
    if (!*request) stream.CloseWrites();
    if (!*request || !stream.WriteBlocking(**request)) return absl::OkStatus();
  }
}

// Without `requests`, the stream has its one request already.
absl::Status RunStream(const CallFlags& flags, Types& types, const pb::MethodDescriptor& method,
                       const ClientStream& stream, Requests* requests) {
  const CancelOnSignal canceller([&] { stream.Cancel(); });
  std::future<absl::Status> written = std::async(std::launch::async, [&] {
    return requests == nullptr ? absl::OkStatus() : WriteAll(*requests, stream);
  });
  absl::Status status;
  while (const std::optional<SharedBuf> response = stream.ReadBlocking()) {
    status = EmitAsJson(types, *method.output_type(), response->text(), flags.emit_defaults);
    if (status.ok()) continue;
    stream.Cancel();
    break;
  }
  const absl::Status outcome = stream.EndBlocking();
  if (requests != nullptr) requests->Interrupt();
  status.Update(written.get());
  if (flags.verbose) PrintMetadata(stream.reply_metadata());
  return status.ok() ? Conclude(types, outcome) : status;
}

absl::Status CallWithJson(const CallFlags& flags, const Channel& channel, Types& types,
                          const pb::MethodDescriptor& method) {
  const std::optional<std::string> path = flags.DataPath();
  internal::UniqueFd file;
  if (path) {
    file = internal::UniqueFd(*path == "-" ? dup(STDIN_FILENO) : open(path->c_str(), O_RDONLY));
    if (!file.valid())
      return UsageError(std::string(SystemError("cannot open " + *path).message()));
  }
  Requests requests(types, *method.input_type(), path ? "" : flags.data, std::move(file));
  const MethodId id = MethodIdOf(std::string(method.full_name()));
  StreamOptions options = {.timeout = flags.target.timeout, .metadata = flags.target.metadata};
  if (method.client_streaming())
    return RunStream(flags, types, method, channel.OpenStream(id, std::move(options)), &requests);

  const absl::StatusOr<std::optional<std::string>> request = requests.Only();
  if (!request.ok()) return request.status();
  if (method.server_streaming()) {
    options.request = channel.Copy(**request);
    return RunStream(flags, types, method, channel.OpenStream(id, std::move(options)), nullptr);
  }
  const absl::StatusOr<MsgBuf> reply = CallOnce(flags, channel, id, **request);
  if (!reply.ok()) return Conclude(types, reply.status());
  return EmitAsJson(types, *method.output_type(), reply->text(), flags.emit_defaults);
}

absl::Status Call(CallFlags flags) {
  const absl::StatusOr<Channel> channel = flags.target.Connect();
  if (!channel.ok()) return channel.status();
  const std::string name = DottedName(flags.method);
  if (absl::ascii_isdigit(name[0])) {
    const absl::StatusOr<uint64_t> id = ParseCount(name);
    if (!id.ok() || *id > UINT32_MAX)
      return UsageError(absl::StrCat("'", name, "' is not a method id, from 0 to ", UINT32_MAX));
    return CallWithBytes(flags, *channel, static_cast<MethodId>(*id));
  }
  if (flags.raw) return CallWithBytes(flags, *channel, MethodIdOf(name));

  // An Any, or a status's details, may have a type from the files of another service.
  const absl::StatusOr<Schema> schema =
      flags.files.given() ? flags.files.Load() : flags.target.Reflect(*channel, "");
  if (!schema.ok()) return schema.status();
  Types types(*schema);
  const pb::MethodDescriptor* method = types.pool().FindMethodByName(name);
  if (method == nullptr) return types.ExplainAbsence("method", name);
  return CallWithJson(flags, *channel, types, *method);
}

}  // namespace

void AddCall(Program& program) {
  auto [command, flags] = program.Add("call", "Call a method, with JSON in and out", Call);
  command.Operand("METHOD", flags->method, "Such as shop.Cart/Add; or an id, for raw bytes");
  command.Text("-d,--data", "JSON", flags->data,
               "The request, or several for a stream; @FILE reads a file, and @ standard input");
  flags->target.AddMetadataTo(command);
  command.Flag("--raw", flags->raw, "Send and print bytes, as for a method id");
  command.Flag("--emit-defaults", flags->emit_defaults,
               "Also print fields that have their defaults");
  command.Flag("-v,--verbose", flags->verbose, "Print the server's metadata on stderr");
  flags->files.AddTo(command);
  flags->target.AddTo(command);
  command.Require("--connect");
}

}  // namespace flit::apps::shell
