#include "flit/rpc/protobuf/codec.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

// A bad request is its caller's mistake. The caller can do nothing about a bad response.
absl::StatusCode CodeFor(Subject subject, absl::StatusCode for_response) {
  return subject.role == Subject::kRequest ? absl::StatusCode::kInvalidArgument : for_response;
}

std::string Describe(Subject subject) {
  return absl::StrCat(subject.role == Subject::kRequest ? "the request of " : "the response of ",
                      subject.method);
}

}  // namespace

absl::Status LacksFields(Subject subject, const google::protobuf::MessageLite& message) {
  // A peer decides how long the list is.
  constexpr size_t kLongestList = 500;
  return {CodeFor(subject, absl::StatusCode::kInternal),
          absl::StrCat(Describe(subject), " lacks required fields: ",
                       message.InitializationErrorString().substr(0, kLongestList))};
}

absl::Status TooLarge(Subject subject, size_t size) {
  return {
      CodeFor(subject, absl::StatusCode::kResourceExhausted),
      absl::StrCat(Describe(subject), " has ", size,
                   " bytes, which is past the largest max_message_bytes of ", kMaxMessageBytes)};
}

absl::Status Unparsable(Subject subject, const google::protobuf::MessageLite& message,
                        const char* bad_field) {
  const std::string cause = bad_field == nullptr ? ""
                                                 : absl::StrCat(": its string field '", bad_field,
                                                                "' contains invalid UTF-8");
  return {CodeFor(subject, absl::StatusCode::kInternal),
          absl::StrCat(Describe(subject), " is not a valid ", message.GetTypeName(), cause)};
}

}  // namespace flit::internal
