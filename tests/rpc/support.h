// Helpers for starting calls and checking how they end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flit/rpc/endpoint.h"
#include "flit/tests/rpc/pattern.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace flit::testing {

inline constexpr MethodId kEcho = 1;

inline void Echo(Request request) {
  SharedBuf body = request.ShareBody();
  std::move(request).Reply(std::move(body));
}

inline MsgBuf Pattern(Endpoint& endpoint, size_t size, uint64_t seed) {
  MsgBuf buffer = endpoint.Allocate(size);
  FillPattern(buffer, seed);
  return buffer;
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    ADD_FAILURE() << result.status();
    std::abort();
  }
  return *std::move(result);
}

// The outcome of one call. Fails the test if the call completes twice.
class Outcome {
 public:
  ReplyCallback Callback() const {
    return [result = result_](absl::StatusOr<MsgBuf> reply) {
      EXPECT_FALSE(result->has_value()) << "a call completed twice";
      result->emplace(std::move(reply));
    };
  }

  bool done() const { return result_->has_value(); }
  absl::Status status() const {
    return done() ? (*result_)->status() : absl::UnknownError("the call has not completed");
  }
  MsgBuf& reply() const { return result_->value().value(); }
  std::string text() const {
    return status().ok() ? std::string(reply().text()) : status().ToString();
  }

 private:
  std::shared_ptr<std::optional<absl::StatusOr<MsgBuf>>> result_ =
      std::make_shared<std::optional<absl::StatusOr<MsgBuf>>>();
};

inline bool AllDone(const std::vector<Outcome>& outcomes) {
  return std::ranges::all_of(outcomes, &Outcome::done);
}

inline Outcome Start(Session& session, MethodId method, Message request, CallOptions options = {}) {
  Outcome outcome;
  session.Call(method, std::move(request), std::move(options), outcome.Callback());
  return outcome;
}

MATCHER_P2(DidNotRun, code, text, "") {
  return arg.code() == code && !MayHaveRun(arg) && arg.message().find(text) != std::string::npos;
}
MATCHER_P2(MayHaveRunWith, code, text, "") {
  return arg.code() == code && MayHaveRun(arg) && arg.message().find(text) != std::string::npos;
}

}  // namespace flit::testing
