#include "flit/apps/masstree/scan_service.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "flit/apps/masstree/wire.h"
#include "flit/apps/support/methods.h"

namespace flit::masstree {
namespace {

absl::StatusOr<ScanRequest> ReadScan(std::string_view bytes) {
  std::optional<ScanRequest> scan = DecodeScanRequest(bytes);
  if (!scan) return absl::InvalidArgumentError("a malformed scan");
  if (absl::Status size = CheckSizes(scan->start ? scan->start->size() : 0); !size.ok())
    return size;
  return *std::move(scan);
}

// Gives the first page of `scan`, and leaves there what remains: a count of zero after the last.
// The view lasts until this thread's next page.
std::string_view TakeFirstPage(const Tree& tree, ScanRequest& scan) {
  thread_local std::string bytes;
  PageWriter page(bytes);
  std::optional<std::string> last_key;
  const auto add = [&](std::string_view key, std::string_view value) {
    page.Add({key, value});
    if (page.pairs() == scan.count) return false;
    if (!page.full()) return true;
    page.MarkCutShort();
    last_key = key;
    return false;
  };
  if (scan.count > 0)
    tree.Scan({.start = scan.start, .inclusive = scan.inclusive, .reverse = scan.reverse}, add);
  scan.count = last_key ? scan.count - page.pairs() : 0;
  scan.start = std::move(last_key);
  scan.inclusive = false;
  return bytes;
}

void AnswerWithPage(const Tree& tree, Request request) {
  absl::StatusOr<ScanRequest> scan = ReadScan(request.text());
  if (!scan.ok()) return std::move(request).Fail(scan.status());
  MsgBuf reply = request.Copy(TakeFirstPage(tree, *scan));
  std::move(request).Reply(std::move(reply));
}

// Between pages these two hold nothing of the tree, so a slow reader keeps no memory from being
// freed.

void StreamPagesBlocking(const Tree& tree, const ServerStream& stream) {
  absl::StatusOr<ScanRequest> scan = ReadScan(stream.ReadBlocking().value_or(SharedBuf()).text());
  for (bool is_open = scan.ok(); is_open && scan->count != 0;)
    is_open = stream.WriteBlocking(TakeFirstPage(tree, *scan));
  stream.Finish(scan.status());
}

Task<> StreamPages(const Tree& tree, ServerStream stream) {
  const std::optional<SharedBuf> request = co_await stream.ReadAsync();
  absl::StatusOr<ScanRequest> scan = ReadScan(request.value_or(SharedBuf()).text());
  for (bool is_open = scan.ok(); is_open && scan->count != 0;)
    is_open = co_await stream.WriteAsync(TakeFirstPage(tree, *scan));
  stream.Finish(scan.status());
}

}  // namespace

void ServeScans(Endpoint& endpoint, const Tree& tree, uint32_t workers) {
  const RunOn where = workers > 0 ? kOnWorker : kOnDispatchThread;
  apps::ServeMethod(
      endpoint,
      {.id = kScan, .name = "masstree.Scan", .run_on = where, .handler = [&tree](Request request) {
         AnswerWithPage(tree, std::move(request));
       }});
  // A stream has a thread of its own, so there are few. A client that is refused asks for pages.
  MethodDefinition streaming = {.id = kStreamScan,
                                .name = "masstree.StreamScan",
                                .run_on = where,
                                .max_active = std::max(workers, 1U)};
  if (workers > 0) {
    streaming.stream_handler = [&tree](const ServerStream& stream) {
      StreamPagesBlocking(tree, stream);
    };
  } else {
    streaming.stream_handler = AsStreamHandler(
        [&tree](ServerStream stream) { return StreamPages(tree, std::move(stream)); });
  }
  apps::ServeMethod(endpoint, std::move(streaming));
}

}  // namespace flit::masstree
