#include "flit/rpc/protobuf/plugin/method_patterns.h"

namespace flit::plugin {
namespace {

constexpr MethodPatterns kUnary = {.calls = R"(
$comment$    template <::flit::internal::CallbackFor<$out$> FlitDone>
    ::flit::CallId $name$(const $in$& request, FlitDone&& done) const {
      return ::flit::internal::CallTyped<$method$>(
          *flit_link_, request, nullptr, ::std::forward<FlitDone>(done));
    }
    template <::flit::internal::CallbackFor<$out$> FlitDone>
    ::flit::CallId $name$(
        const $in$& request, ::flit::CallLimits limits, FlitDone&& done) const {
      return ::flit::internal::CallTyped<$method$>(
          *flit_link_, request, &limits, ::std::forward<FlitDone>(done));
    }
    ::absl::StatusOr<$out$> $name$Blocking(
        const $in$& request, ::flit::CallLimits limits = {}) const {
      return ::flit::internal::CallTypedBlocking<$method$>(*flit_link_, request, limits);
    }
    ::flit::Task<::absl::StatusOr<$out$>> $name$Async(
        const $in$& request, ::flit::CallLimits limits = {}) const {
      return ::flit::internal::CallTypedAsync<$method$>(*flit_link_, request, limits);
    }
)",
                                   .definition = R"(
      methods.push_back(::flit::internal::Serving::Define<$method$, &Service::$name$>(
          *this, placement.$name$));)",
                                   .handlers = R"(
$comment$    virtual void $name$($in$&& request, ::flit::Responder<$out$> responder) {
      ::flit::internal::Serving::DefaultCallbackForm<
          $method$, &Service::$name$Blocking, &Service::$name$Async>(
          *this, request, responder);
    }
    virtual ::absl::Status $name$Blocking(
        const ::flit::CallContext& context, const $in$& /*request*/, $out$& /*response*/) {
      return ::flit::internal::Serving::DefaultBlockingForm(context);
    }
    virtual ::flit::Task<::absl::StatusOr<$out$>> $name$Async(
        const ::flit::CallContext& /*context*/, const $in$& /*request*/) {
      return ::flit::internal::Serving::DefaultCoroutineForm<$method$>();
    }
)"};

constexpr MethodPatterns kServerStreams = {.calls = R"(
$comment$    [[nodiscard]] ::flit::ClientReader<$out$> $name$(
        const $in$& request, ::flit::StreamOptions options = {}) const {
      return ::flit::internal::Streaming::OpenWithRequest<$method$>(
          *flit_link_, request, ::std::move(options));
    }
)",
                                           .definition = R"(
      methods.push_back(::flit::internal::Streaming::DefineWithRequest<$method$, &Service::$name$>(
          *this, placement.$name$));)",
                                           .handlers = R"(
$comment$    virtual void $name$($in$&& request, ::flit::ServerWriter<$out$> stream) {
      ::flit::internal::Streaming::DefaultCallbackForm<
          &Service::$name$Blocking, &Service::$name$Async>(*this, stream, request);
    }
    virtual ::absl::Status $name$Blocking(
        const $in$& /*request*/, ::flit::ServerWriter<$out$>& /*stream*/) {
      return ::flit::internal::Streaming::NoBlockingForm($method$::kName);
    }
    virtual ::flit::Task<::absl::Status> $name$Async(
        const $in$& /*request*/, ::flit::ServerWriter<$out$>& /*stream*/) {
      return ::flit::internal::Streaming::NoCoroutineForm<::absl::Status>($method$::kName);
    }
)"};

constexpr MethodPatterns kClientStreams = {.calls = R"(
$comment$    [[nodiscard]] ::flit::ClientWriter<$in$, $out$> $name$(
        ::flit::StreamOptions options = {}) const {
      return ::flit::internal::Streaming::Open<$method$, ::flit::ClientWriter<$in$, $out$>>(
          *flit_link_, ::std::move(options));
    }
)",
                                           .definition = R"(
      methods.push_back(::flit::internal::Streaming::Define<
          $method$, ::flit::ServerReader<$in$, $out$>, &Service::$name$>(
          *this, placement.$name$));)",
                                           .handlers = R"(
$comment$    virtual void $name$(::flit::ServerReader<$in$, $out$> stream) {
      ::flit::internal::Streaming::DefaultCallbackForm<
          &Service::$name$Blocking, &Service::$name$Async>(*this, stream);
    }
    virtual ::absl::StatusOr<$out$> $name$Blocking(
        ::flit::ServerReader<$in$, $out$>& /*stream*/) {
      return ::flit::internal::Streaming::NoBlockingForm($method$::kName);
    }
    virtual ::flit::Task<::absl::StatusOr<$out$>> $name$Async(
        ::flit::ServerReader<$in$, $out$>& /*stream*/) {
      return ::flit::internal::Streaming::NoCoroutineForm<::absl::StatusOr<$out$>>(
          $method$::kName);
    }
)"};

constexpr MethodPatterns kBothStream = {.calls = R"(
$comment$    [[nodiscard]] ::flit::ClientReaderWriter<$in$, $out$> $name$(
        ::flit::StreamOptions options = {}) const {
      return ::flit::internal::Streaming::Open<$method$, ::flit::ClientReaderWriter<$in$, $out$>>(
          *flit_link_, ::std::move(options));
    }
)",
                                        .definition = R"(
      methods.push_back(::flit::internal::Streaming::Define<
          $method$, ::flit::ServerReaderWriter<$in$, $out$>, &Service::$name$>(
          *this, placement.$name$));)",
                                        .handlers = R"(
$comment$    virtual void $name$(::flit::ServerReaderWriter<$in$, $out$> stream) {
      ::flit::internal::Streaming::DefaultCallbackForm<
          &Service::$name$Blocking, &Service::$name$Async>(*this, stream);
    }
    virtual ::absl::Status $name$Blocking(
        ::flit::ServerReaderWriter<$in$, $out$>& /*stream*/) {
      return ::flit::internal::Streaming::NoBlockingForm($method$::kName);
    }
    virtual ::flit::Task<::absl::Status> $name$Async(
        ::flit::ServerReaderWriter<$in$, $out$>& /*stream*/) {
      return ::flit::internal::Streaming::NoCoroutineForm<::absl::Status>(
          $method$::kName);
    }
)"};

}  // namespace

const MethodPatterns& PatternsFor(const google::protobuf::MethodDescriptor& method) {
  if (method.client_streaming()) return method.server_streaming() ? kBothStream : kClientStreams;
  return method.server_streaming() ? kServerStreams : kUnary;
}

}  // namespace flit::plugin
