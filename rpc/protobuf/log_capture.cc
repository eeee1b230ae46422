#include "flit/rpc/protobuf/log_capture.h"

#include <google/protobuf/stubs/logging.h>

#include <string>

namespace flit::internal {

constinit thread_local LogCapture* LogCapture::current_ = nullptr;

class LogFilter {
  static void Log(google::protobuf::LogLevel level, const char* file, int line,
                  const std::string& message) {
    LogCapture* capture = LogCapture::current_;
    if (capture != nullptr && level != google::protobuf::LOGLEVEL_FATAL) {
      capture->size_ = message.copy(capture->text_, sizeof(capture->text_));
    } else if (previous_ != nullptr) {
      previous_(level, file, line, message);
    }
  }

  static google::protobuf::LogHandler* const previous_;
};

// Before main, because SetLogHandler is not thread-safe.
google::protobuf::LogHandler* const LogFilter::previous_ = google::protobuf::SetLogHandler(&Log);

}  // namespace flit::internal
