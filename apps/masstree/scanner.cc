#include "flit/apps/masstree/scanner.h"

#include <chrono>
#include <utility>

namespace flit::masstree {
namespace {

// A reader that takes this long may cost the session its lease, and so the stream.
constexpr Duration kLongRead = std::chrono::seconds(1);

// Most scans end with their first page, for which a call is cheapest. It also goes on by calls if
// the server has no stream for it.
struct Scanner : std::enable_shared_from_this<Scanner> {
  void Continue() {
    const std::shared_ptr<Session> to = session.lock();
    if (to == nullptr) return done(absl::CancelledError("the client was destroyed"));
    MsgBuf bytes = to->Copy(Encode(rest));
    if (!has_first_page || !may_stream) {
      to->Call(kScan, std::move(bytes), {.timeout = timeout},
               [self = shared_from_this()](const absl::StatusOr<MsgBuf>& reply) {
                 self->OnReply(reply);
               });
      return;
    }
    stream = to->OpenStream(kStreamScan, {.request = std::move(bytes)});
    stream.ReadAll([self = shared_from_this()](const std::optional<SharedBuf>& page) {
      self->OnMessage(page);
    });
  }

  void OnReply(const absl::StatusOr<MsgBuf>& reply) {
    if (!reply.ok()) return done(reply.status());
    has_first_page = true;
    Take(reply->text());
    outcome ? done(*outcome) : Continue();
  }

  void OnMessage(const std::optional<SharedBuf>& page) {
    if (page) {
      if (outcome || session.expired()) return;
      const Instant before = Instant::clock::now();
      Take(page->text());
      has_read_slowly |= Instant::clock::now() - before >= kLongRead;
      if (outcome) stream.Cancel();
      return;
    }
    if (outcome) return done(*outcome);
    const absl::Status status = stream.status();
    may_stream = false;
    if (session.expired() || !MayHaveRun(status) ||
        (has_read_slowly && absl::IsUnavailable(status)))
      return Continue();
    done(status.ok() ? MalformedReply() : status);
  }

  // Sets the outcome if the page is the last that is wanted.
  void Take(std::string_view bytes) {
    const std::optional<Page> page = DecodePage(bytes);
    if (!page || page->pairs.size() > rest.count) {
      outcome = MalformedReply();
    } else if ((!page->pairs.empty() && !read(page->pairs)) || !page->cut_short) {
      outcome = absl::OkStatus();
    } else {
      rest.start = page->pairs.back().key;
      rest.inclusive = false;
      rest.count -= page->pairs.size();
    }
  }

  std::weak_ptr<Session> session;
  std::optional<Duration> timeout;
  ScanRequest rest;
  Function<bool(std::span<const Pair>)> read;
  Function<void(absl::Status)> done;
  ClientStream stream;
  std::optional<absl::Status> outcome;
  bool has_first_page = false;
  bool may_stream = true;
  bool has_read_slowly = false;
};

}  // namespace

void StartScan(std::weak_ptr<Session> session, std::optional<Duration> timeout, ScanRequest request,
               Function<bool(std::span<const Pair>)> read, Function<void(absl::Status)> done) {
  const auto scanner = std::make_shared<Scanner>();
  scanner->session = std::move(session);
  scanner->timeout = timeout;
  scanner->rest = std::move(request);
  scanner->read = std::move(read);
  scanner->done = std::move(done);
  scanner->Continue();
}

}  // namespace flit::masstree
