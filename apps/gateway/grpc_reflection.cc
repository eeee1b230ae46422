#include "flit/apps/gateway/grpc_reflection.h"

#include <grpcpp/generic/generic_stub.h>

#include "absl/strings/str_cat.h"
#include "apps/gateway/messages.pb.h"
#include "flit/apps/gateway/grpc_services.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::gateway {
namespace {

constexpr Duration kReflectionTimeout = std::chrono::seconds(10);

// One stream of questions, each of which waits for its answer.
class Interview {
 public:
  Interview(const std::shared_ptr<grpc::Channel>& channel, const char* path) {
    context_.set_deadline(std::chrono::system_clock::now() + kReflectionTimeout);
    call_ = grpc::GenericStub(channel).PrepareCall(&context_, path, &queue_);
    call_->StartCall(this);
    Wait();
  }
  Interview(const Interview&) = delete;
  Interview& operator=(const Interview&) = delete;
  ~Interview() {
    if (!has_finished_) context_.TryCancel();
    queue_.Shutdown();
    Wait();
  }

  // After an error, ask no more.
  absl::StatusOr<grpc_wire::Answer> Ask(const grpc_wire::Question& question) {
    call_->Write(ToGrpcBytes(question.SerializeAsString()), this);
    Wait();
    grpc::ByteBuffer bytes;
    call_->Read(&bytes, this);
    grpc_wire::Answer answer;
    if (Wait()) {
      if (Parse(bytes, answer)) return answer;
      return absl::InternalError("an answer is malformed");
    }
    grpc::Status status;
    call_->Finish(&status, this);
    has_finished_ = Wait();
    return status.ok() ? absl::InternalError("a question got no answer") : ToFlitStatus(status);
  }

 private:
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  bool has_finished_ = false;
};

// A file that the server does not have is no error: calls need only the services' own files.
absl::Status AskForFiles(Interview& interview, const grpc_wire::Question& question,
                         Schema& schema) {
  const absl::StatusOr<grpc_wire::Answer> answer = interview.Ask(question);
  if (!answer.ok()) return answer.status();
  absl::Status status;
  for (const std::string& file : answer->files().descriptors()) status.Update(schema.Add(file));
  return status;
}

absl::StatusOr<Schema> AskForSchema(Interview& interview) {
  grpc_wire::Question question;
  question.set_services("*");
  const absl::StatusOr<grpc_wire::Answer> listed = interview.Ask(question);
  if (!listed.ok()) return listed.status();
  Schema schema;
  std::set<std::string> services;
  for (const grpc_wire::Answer::Services::Service& service : listed->services().each()) {
    if (service.name().starts_with("grpc.reflection.")) continue;
    services.insert(service.name());
    question.set_symbol(service.name());
    if (absl::Status status = AskForFiles(interview, question, schema); !status.ok()) return status;
  }
  // Some servers send a file without its imports.
  for (std::set<std::string> asked; asked != schema.MissingFiles();) {
    asked = schema.MissingFiles();
    for (const std::string& file : asked) {
      question.set_file(file);
      if (absl::Status status = AskForFiles(interview, question, schema); !status.ok())
        return status;
    }
  }
  schema.KeepOnly(services);
  for (const std::string& described : schema.Services()) services.erase(described);
  if (schema.methods().empty()) return absl::NotFoundError("it describes no service");
  static std::set<std::string> noted;
  for (const std::string& service : services) {
    if (noted.insert(service).second)
      PrintNote(absl::StrCat("leaving out ", service, ", of which reflection describes no method"));
  }
  return schema;
}

}  // namespace

absl::StatusOr<Schema> AskGrpcReflection(const std::shared_ptr<grpc::Channel>& channel) {
  absl::StatusOr<Schema> schema;
  for (const char* path : kReflectionPaths) {
    Interview interview(channel, path);
    schema = AskForSchema(interview);
    if (!absl::IsUnimplemented(schema.status())) break;
  }
  return schema;
}

}  // namespace flit::apps::gateway
