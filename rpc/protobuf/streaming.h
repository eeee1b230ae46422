// What generated clients and services call for methods that stream.
#pragma once

#include <memory>
#include <utility>

#include "flit/rpc/endpoint.h"
#include "flit/rpc/protobuf/calling.h"
#include "flit/rpc/protobuf/streams.h"
#include "flit/rpc/protobuf/typed_method.h"

namespace flit::internal {

// A stream goes to its method's callback form. The default of that runs the blocking form on a
// worker, and the coroutine form on the dispatch thread.
struct Streaming {
  template <typename Method, typename Typed, typename Link>
  static Typed Open(Link& link, StreamOptions options) {
    options.request.reset();
    return Wrap<Typed>(link.OpenStream(IdToCall<Method>(), std::move(options)), Method::kName,
                       response_text<Method>);
  }

  template <typename Method, typename Link>
  static ClientReader<typename Method::Output> OpenWithRequest(
      Link& link, const typename Method::Input& request, StreamOptions options) {
    MsgBuf encoded;
    const absl::Status fault = Encode(kRequestOf<Method>, request, link, encoded);
    options.request = std::move(encoded);
    // A stream to a reserved id is never sent.
    ClientStream raw =
        link.OpenStream(fault.ok() ? IdToCall<Method>() : kFirstReservedMethod, std::move(options));
    if (!fault.ok()) StreamAccess::Reject(*StreamAccess::Share(raw), Unsent(fault));
    return Wrap<ClientReader<typename Method::Output>>(std::move(raw), Method::kName,
                                                       response_text<Method>);
  }

  template <typename Method, typename Typed, auto kCallbackForm, typename Service>
  static MethodDefinition Define(Service& service, RunOn run_on) {
    return Definition<Method>(run_on, [&service, run_on](ServerStream raw) {
      (service.*kCallbackForm)(WrapForServer<Method, Typed>(std::move(raw), run_on));
    });
  }

  template <typename Method, auto kCallbackForm, typename Service>
  static MethodDefinition DefineWithRequest(Service& service, RunOn run_on) {
    using Typed = ServerWriter<typename Method::Output>;
    const auto serve = [&service](Typed stream, const std::optional<SharedBuf>& bytes) {
      if (!bytes) return stream.Finish(NotOneMessage(kRequestOf<Method>, 0));
      if (auto request = stream.template reader<typename Method::Input>()(bytes))
        (service.*kCallbackForm)(*std::move(request), std::move(stream));
    };
    return Definition<Method>(run_on, [serve, run_on](ServerStream raw) {
      auto stream = std::make_unique<Typed>(WrapForServer<Method, Typed>(std::move(raw), run_on));
      const ServerStream& held = stream->raw_;
      if (run_on == kOnWorker) {
        const std::optional<SharedBuf> bytes = held.ReadBlocking();
        return serve(std::move(*stream), bytes);
      }
      held.Read([serve, stream = std::move(stream)](const std::optional<SharedBuf>& bytes) {
        serve(std::move(*stream), bytes);
      });
    });
  }

  // `request` is the client's one message, for a method that has one.
  template <auto kBlockingForm, auto kCoroutineForm, typename Service, typename Typed,
            typename... Input>
  static void DefaultCallbackForm(Service& service, Typed& stream, Input&... request) {
    if (stream.run_on_ == kOnWorker)
      return Conclude(stream, (service.*kBlockingForm)(request..., stream));
    // An Endpoint can move, so only the stream knows which one is to own the task.
    AsStreamHandler([&](ServerStream raw) {
      stream.raw_ = std::move(raw);
      return Await<kCoroutineForm>(service, std::move(stream), std::move(request)...);
    })(std::move(stream.raw_));
  }

  [[gnu::cold]] static absl::Status NoBlockingForm(const char* method);
  template <typename Outcome>
  static Task<Outcome> NoCoroutineForm(const char* method) {
    co_return NotOnDispatchThread(method);
  }

 private:
  [[gnu::cold]] static absl::Status NotOnDispatchThread(const char* method);

  template <typename Typed, typename Raw>
  static Typed Wrap(Raw raw, const char* method, TextCheck& text) {
    Typed stream;
    stream.raw_ = std::move(raw);
    stream.method_ = method;
    stream.text_ = &text;
    return stream;
  }
  template <typename Method, typename Typed>
  static Typed WrapForServer(ServerStream raw, RunOn run_on) {
    auto stream = Wrap<Typed>(std::move(raw), Method::kName, request_text<Method>);
    stream.run_on_ = run_on;
    return stream;
  }

  template <typename Method>
  static MethodDefinition Definition(RunOn run_on, StreamHandler handler) {
    return {.id = kIdOf<Method>,
            .name = Method::kName,
            .run_on = run_on,
            .stream_handler = std::move(handler)};
  }

  static void Conclude(const TypedServerStream& stream, const absl::Status& status) {
    stream.Finish(status);
  }
  template <typename Typed, typename Response>
  static void Conclude(const Typed& stream, const absl::StatusOr<Response>& outcome) {
    outcome.ok() ? stream.Reply(*outcome) : stream.Finish(outcome.status());
  }

  // Its frame holds what the coroutine form's references refer to.
  template <auto kCoroutineForm, typename Service, typename Typed, typename... Input>
  static Task<> Await(Service& service, Typed stream, Input... request) {
    auto task = (service.*kCoroutineForm)(request..., stream);
    const auto outcome = co_await task;
    Conclude(stream, outcome);
  }
};

}  // namespace flit::internal
