#include "flit/apps/shell/target.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::shell {
namespace {

absl::Status AddEntry(const std::string& entry, Metadata& metadata) {
  const size_t colon = entry.find(':');
  if (colon == std::string::npos)
    return absl::InvalidArgumentError(absl::StrCat("'", entry, "' is not KEY: VALUE"));
  const std::string key(absl::StripAsciiWhitespace(entry.substr(0, colon)));
  const std::string text(absl::StripAsciiWhitespace(entry.substr(colon + 1)));
  std::string value = text;
  if (absl::EndsWithIgnoreCase(key, "-bin") && !absl::Base64Unescape(text, &value))
    return absl::InvalidArgumentError(absl::StrCat("the value of ", key, " must be base64"));
  metadata.Add(key, value);
  return metadata.Check();
}

}  // namespace

void Target::AddTo(Command& command) {
  command.Address("--connect", address, "The server");
  command.Option("--timeout", "TIME", "",
                 "The deadline, if not 10s for a call and none for a stream",
                 [this](std::string_view text) {
                   const absl::StatusOr<Duration> time = ParseTime(text);
                   if (time.ok()) timeout = *time;
                   return time.status();
                 });
  transport.AddTo(command);
}

void Target::AddMetadataTo(Command& command) {
  command.Repeatable(
      "-H,--metadata", "'KEY: VALUE'", "Sent with each call; base64 if the key ends in -bin",
      [this](std::string_view text) { return AddEntry(std::string(text), metadata); });
}

absl::StatusOr<EndpointOptions> Target::Prepare() {
  if (address.empty()) return UsageError("name the server with --connect");
  absl::StatusOr<std::string> prepared = transport.PrepareClient(address);
  if (!prepared.ok()) return prepared.status();
  address = *std::move(prepared);
  EndpointOptions options = transport.Options();
  if (timeout) options.default_timeout = *timeout;
  options.limits.max_message_bytes = kMaxMessageBytes;
  options.limits.reassembly_bytes_per_session = kMaxMessageBytes;
  options.log = [](LogLevel, std::string_view) {};
  return options;
}

absl::StatusOr<Channel> Target::Connect() {
  const absl::StatusOr<EndpointOptions> options = Prepare();
  if (!options.ok()) return options.status();
  return Channel::Create(address, *options);
}

absl::StatusOr<Schema> Target::Reflect(const Channel& channel, const std::string& name) const {
  absl::StatusOr<Schema> schema = Schema::FromReflection(
      channel.CallBlocking(kReflectionMethod, channel.Copy(name), {.metadata = metadata}));
  if (schema.ok()) return schema;
  return absl::UnknownError(absl::StrCat(
      "cannot learn the server's services: ", absl::StatusCodeToString(schema.status().code()),
      ": ", schema.status().message()));
}

absl::Status DescribeFailure(const absl::Status& error) {
  if (error.ok()) return error;
  return {error.code(),
          absl::StrCat(absl::StatusCodeToString(error.code()),
                       MayHaveRun(error) ? "" : " (did not run)", ": ", error.message())};
}

std::string DottedName(std::string name) {
  std::ranges::replace(name, '/', '.');
  return name.starts_with('.') ? name.substr(1) : name;
}

}  // namespace flit::apps::shell
