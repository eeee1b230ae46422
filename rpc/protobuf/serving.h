// What generated services call. A call goes to its method's callback form, whose default tries the
// blocking form and then the coroutine form.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "flit/rpc/endpoint.h"
#include "flit/rpc/protobuf/recycled.h"
#include "flit/rpc/protobuf/responder.h"
#include "flit/rpc/protobuf/typed_method.h"

namespace flit::internal {

struct Serving {
  template <typename Method, auto kCallbackForm, typename Service>
  static MethodDefinition Define(Service& service, RunOn run_on) {
    Handler handler = [&service, run_on](Request&& raw) {
      Recycled<typename Method::Input, ForRequest> request;
      request.Wear(raw.body().size());
      if (const absl::Status status =
              Decode(kRequestOf<Method>, raw.body(), *request, request_text<Method>);
          !status.ok()) [[unlikely]] {
        return std::move(raw).Fail(status);
      }
      (service.*kCallbackForm)(std::move(*request), ResponderFor<Method>(std::move(raw), run_on));
    };
    return {kIdOf<Method>, Method::kName, run_on, std::move(handler)};
  }

  template <typename Method, auto kBlockingForm, auto kCoroutineForm, typename Service>
  [[gnu::always_inline]] static void DefaultCallbackForm(
      Service& service, typename Method::Input& request,
      Responder<typename Method::Output>& responder) {
    Recycled<typename Method::Output, ForResponse> response;
    response->Clear();
    const absl::Status status = (service.*kBlockingForm)(responder, request, *response);
    if (status.ok()) [[likely]] {
      if (responder.Send(*response)) return response.Wear(response->GetCachedSize());
    } else if (responder.lacks_blocking_form_ && absl::IsUnimplemented(status)) {
      return Spawn<Method, kCoroutineForm>(service, request, responder);
    } else {
      std::move(responder).Fail(status);
    }
    response.WearOut();  // Its size is unknown, so do not reuse it.
  }

  static absl::Status DefaultBlockingForm(const CallContext& context) {
    context.lacks_blocking_form_ = true;
    return absl::Status(absl::StatusCode::kUnimplemented, "");  // With no text, allocates nothing.
  }

  template <typename Method>
  static Task<absl::StatusOr<typename Method::Output>> DefaultCoroutineForm() {
    co_return NotOverridden(Method::kName, kOnDispatchThread);
  }

 private:
  struct ForRequest;
  struct ForResponse;

  static absl::Status NotOverridden(const char* method, RunOn run_on);

  template <typename Method>
  static Responder<typename Method::Output> ResponderFor(Request&& raw, RunOn run_on) {
    Responder<typename Method::Output> responder;
    responder.request_ = std::move(raw);
    responder.method_ = Method::kName;
    responder.run_on_ = run_on;
    return responder;
  }

  template <typename Method, auto kCoroutineForm, typename Service>
  [[gnu::noinline]] static void Spawn(Service& service, typename Method::Input& request,
                                      Responder<typename Method::Output>& responder) {
    if (responder.run_on_ == kOnWorker)
      return std::move(responder).Fail(NotOverridden(Method::kName, kOnWorker));
    // An Endpoint can move, so only the Request knows which one is to own the task.
    AsHandler([&](Request raw) {
      return Await<Method, kCoroutineForm>(service, std::move(request), std::move(raw));
    })(std::move(responder.request_));
  }

  // Its frame holds what the coroutine form's references refer to.
  template <typename Method, auto kCoroutineForm, typename Service>
  static Task<> Await(Service& service, typename Method::Input request, Request raw) {
    auto responder = ResponderFor<Method>(std::move(raw), kOnDispatchThread);
    auto task = (service.*kCoroutineForm)(responder, request);
    const absl::StatusOr<typename Method::Output> outcome = co_await task;
    if (outcome.ok()) {
      std::move(responder).Reply(*outcome);
    } else {
      std::move(responder).Fail(outcome.status());
    }
  }
};

}  // namespace flit::internal
