// gRPC's reflection service, which describes the Flit servers.

#include "apps/gateway/health.pb.h"
#include "apps/gateway/messages.pb.h"
#include "flit/apps/gateway/grpc_services.h"

namespace flit::apps::gateway {
namespace {

using grpc_wire::Answer;
using grpc_wire::Question;

// A copy of `served` that also has the health service, unless the servers describe that themselves.
absl::StatusOr<Schema> WithHealthService(const Schema& served) {
  Schema schema;
  for (const std::string_view file : served.files()) {
    if (absl::Status status = schema.Add(file); !status.ok()) return status;
  }
  pb::FileDescriptorProto health;
  if (!schema.database().FindFileContainingSymbol(kHealthService, &health)) {
    grpc::health::v1::HealthCheckRequest::descriptor()->file()->CopyTo(&health);
    health.set_name("grpc/health/v1/health.proto");
    if (absl::Status status = schema.Add(health.SerializeAsString()); !status.ok()) return status;
  }
  std::set<std::string> services = served.Services();
  services.insert(kHealthService);
  schema.KeepOnly(services);
  return schema;
}

// Returns false if there is no such thing.
bool FillAnswer(const Schema& schema, const Question& question, Answer& answer) {
  pb::DescriptorDatabase& database = schema.database();
  pb::FileDescriptorProto file;
  switch (question.about_case()) {
    case Question::kServices:
      for (const std::string& name : schema.Services())
        answer.mutable_services()->add_each()->set_name(name);
      return true;
    case Question::kExtensionsOf: {
      std::vector<int> numbers;
      database.FindAllExtensionNumbers(question.extensions_of(), &numbers);
      answer.mutable_extensions()->set_message_name(question.extensions_of());
      answer.mutable_extensions()->mutable_numbers()->Add(numbers.begin(), numbers.end());
      return database.FindFileContainingSymbol(question.extensions_of(), &file);
    }
    case Question::kFile:
      if (!database.FindFileByName(question.file(), &file)) return false;
      break;
    case Question::kSymbol:
      if (!database.FindFileContainingSymbol(question.symbol(), &file)) return false;
      break;
    case Question::kExtension:
      if (!database.FindFileContainingExtension(question.extension().message_name(),
                                                question.extension().number(), &file))
        return false;
      break;
    case Question::ABOUT_NOT_SET:
      return false;
  }
  for (const std::string_view each : schema.WithImports(file.name()))
    answer.mutable_files()->add_descriptors(std::string(each));
  return true;
}

grpc::ByteBuffer AnswerTo(const Schema& schema, const Question& question) {
  Answer answer;
  answer.set_host(question.host());
  *answer.mutable_question() = question;
  if (!FillAnswer(schema, question, answer)) {
    answer.mutable_error()->set_code(grpc::StatusCode::NOT_FOUND);
    answer.mutable_error()->set_text("the server has no such file, symbol or extension");
  }
  return ToGrpcBytes(answer.SerializeAsString());
}

Task<absl::Status> AnswerQuestions(FlitBackend& backend, GrpcCall& call) {
  const std::string everything;
  const absl::StatusOr<std::shared_ptr<const Schema>> served =
      co_await backend.Reflect(call, everything);
  if (!served.ok()) co_return served.status();
  const absl::StatusOr<Schema> schema = WithHealthService(**served);
  if (!schema.ok()) co_return schema.status();
  while (true) {
    grpc::ByteBuffer bytes;
    const absl::StatusOr<bool> has_read = co_await call.Read(bytes);
    if (!has_read.ok() || !*has_read) co_return has_read.status();
    Question question;
    if (!Parse(bytes, question)) co_return absl::InvalidArgumentError("the request is malformed");
    co_await call.Write(AnswerTo(*schema, question));
  }
}

}  // namespace

Task<> ServeReflection(FlitBackend& backend, GrpcCall& call) {
  const absl::Status status = co_await AnswerQuestions(backend, call);
  co_await call.Finish(status);
}

}  // namespace flit::apps::gateway
