// `flit-masstree demo`, which shows the store's features and checks each claim.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "flit/apps/cli/escapes.h"
#include "flit/apps/harness/narration.h"
#include "flit/apps/harness/server_process.h"
#include "flit/apps/masstree/cli/blocking.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/cli/put_all.h"
#include "flit/apps/startup/client_flags.h"

namespace flit::masstree::cli {
namespace {

using apps::Show;
using Keys = std::vector<std::string>;

constexpr size_t kRows = 100'000;
constexpr size_t kLongScans = 8;
constexpr char kRowPrefix[] = "row/";
constexpr char kPassingSuffix[] = "/passing";

std::string RowKey(size_t row) { return absl::StrFormat("%s%06d", kRowPrefix, row); }

std::string List(const Keys& keys) {
  return absl::StrJoin(
      keys, " ", [](std::string* text, const std::string& key) { *text += apps::Quote(key); });
}

// Follows a scan of the rows, among which other keys come and go.
struct RowScan {
  bool Read(std::span<const Pair> page) {
    for (const Pair& pair : page) {
      sound = sound && pair.key > last && pair.value == pair.key;
      last = pair.key;
      if (!pair.key.ends_with(kPassingSuffix)) ++rows;
    }
    return true;
  }

  std::string last;
  size_t rows = 0;
  bool sound = true;
};

// Every key is stored with itself as its value, so that any reply can be checked.
class Demo {
 public:
  Demo(apps::ServerProcess& server, BlockingClient first, BlockingClient second)
      : server_(server), first_(first), second_(second) {}

  absl::Status Run() {
    return apps::Narrate({{"Two threads, one tree", [this] { return ShowSharing(); }},
                          {"Awkward keys", [this] { return ShowAwkwardKeys(); }},
                          {"Ordered scans", [this] { return ShowOrder(); }},
                          {"Short calls beside long scans", [this] { return ShowLongScans(); }},
                          {"The end", [this] { return ShowEnd(); }}});
  }

 private:
  absl::Status Store(const Keys& keys) {
    std::vector<Pair> pairs;
    for (const std::string& key : keys) pairs.push_back({key, key});
    const PutOutcome outcome = PutAll(first_.endpoint, first_.client, pairs);
    keys_ += outcome.stored - outcome.replaced;
    return outcome.status;
  }

  absl::Status Remove(const std::string& key) {
    const absl::StatusOr<bool> found = first_.Delete(key);
    if (found.value_or(false)) --keys_;
    return found.status();
  }

  absl::Status ShowScan(const ScanRequest& request, const Keys& expected,
                        const std::string& claim) {
    Keys keys;
    const absl::Status status = second_.Scan(request, [&](std::span<const Pair> page) {
      for (const Pair& pair : page) keys.emplace_back(pair.key);
      return true;
    });
    return Show(status, keys == expected, claim);
  }

  absl::Status ShowSharing() {
    const absl::StatusOr<ServerShape> shape = second_.Describe();
    absl::Status status = Show(
        shape.status(),
        shape.ok() && shape->threads == 2 && shape->shard == 1 && shape->workers == 1,
        absl::StrCat("A server at ", server_.address(), " has two dispatch threads and a worker."));
    if (status.ok()) status = Store({"hello"});
    if (!status.ok()) return status;
    const auto value = second_.Get("hello");
    status = Show(value.status(), value.ok() && *value == "hello",
                  "What is put through one thread is there for a get through the other.");
    return status.ok() ? Remove("hello") : status;
  }

  absl::Status ShowAwkwardKeys() {
    using std::string_literals::operator""s;
    const Keys odd = {"", "\0"s, "\0\0"s, "8 bytes!", "8 bytes!\0"s, "8 bytes!+", "a\tb\n", "\xFF"};
    const std::string prefix(kMaxKeyBytes - 1, 'p');
    const Keys longest = {prefix, prefix + "1", prefix + "2"};
    absl::Status status = Store({odd.rbegin(), odd.rend()});
    if (status.ok()) status = ShowScan({}, odd, "Any bytes, in memcmp order: " + List(odd));
    if (status.ok()) status = Store({longest.rbegin(), longest.rend()});
    if (!status.ok()) return status;
    status = ShowScan(
        {.start = "p", .count = 3}, longest,
        absl::StrCat("Three keys that share ", prefix.size(), " bytes stay apart, and in order."));
    for (const std::string& key : odd) status.Update(Remove(key));
    for (const std::string& key : longest) status.Update(Remove(key));
    return status.ok() ? ShowScan({}, {}, "They are deleted, and a scan finds nothing.") : status;
  }

  absl::Status ShowOrder() {
    const Keys fruit = {"pear", "apple", "fig", "cherry", "lime", "banana"};
    const Keys up = {"cherry", "fig", "lime"};
    const Keys down = {"fig", "cherry", "banana", "apple"};
    absl::Status status = Show(Store(fruit), true, "Put: " + List(fruit));
    if (!status.ok()) return status;
    status = ShowScan({.start = "c", .count = 3}, up, "Three from \"c\": " + List(up));
    if (!status.ok()) return status;
    return ShowScan({.start = "fig", .reverse = true}, down, "Down from \"fig\": " + List(down));
  }

  // A get of the row, and a put and a delete of a key next to it.
  absl::Status MakeThreeShortCalls(size_t row) {
    const std::string key = RowKey(row);
    const auto value = first_.Get(key);
    if (!value.ok()) return value.status();
    if (*value != key) return absl::DataLossError(key + " does not hold what was put");
    const std::string passing = key + kPassingSuffix;
    const absl::Status status = first_.Put(passing, passing).status();
    return status.ok() ? first_.Delete(passing).status() : status;
  }

  absl::Status ScanBesideShortCalls(RowScan& scan) {
    constexpr size_t kStride = 7919;  // A prime, so the calls go all over the rows.
    absl::Status status;
    bool under_way = true;
    first_.client.Scan(
        {.start = kRowPrefix}, [&scan](std::span<const Pair> page) { return scan.Read(page); },
        [&](const absl::Status& result) {
          status.Update(result);
          under_way = false;
        });
    while (under_way && status.ok()) {
      status.Update(MakeThreeShortCalls(short_calls_ * kStride % kRows));
      if (under_way) short_calls_ += 3;
    }
    while (under_way) first_.endpoint.RunOnce();
    return status;
  }

  absl::Status ShowLongScans() {
    Keys rows;
    for (size_t row = 0; row < kRows; ++row) rows.push_back(RowKey(row));
    absl::Status status = Show(Store(rows), true, absl::StrCat(kRows, " rows are loaded."));
    if (!status.ok()) return status;

    std::array<RowScan, kLongScans> scans;
    for (RowScan& scan : scans) {
      if (status.ok()) status = ScanBesideShortCalls(scan);
    }
    status = Show(status, short_calls_ > 0,
                  absl::StrCat("While the worker scans them all ", kLongScans,
                               " times, the dispatch thread answers ", short_calls_,
                               " gets, puts and deletes among them."));
    const auto is_whole = [](const RowScan& scan) { return scan.sound && scan.rows == kRows; };
    return Show(status, std::ranges::all_of(scans, is_whole),
                "Each scan has every row, once and in order.");
  }

  absl::Status ShowEnd() {
    const absl::StatusOr<apps::Report> report = server_.Stop();
    return Show(report.status(), report.ok() && report->Count("keys") == keys_,
                absl::StrCat("The server stops, and its ", keys_,
                             " keys go with it: the store is in memory."));
  }

  apps::ServerProcess& server_;
  BlockingClient first_;
  BlockingClient second_;
  size_t keys_ = 0;
  size_t short_calls_ = 0;  // Answered while a scan was under way.
};

absl::Status RunDemo(apps::ClientFlags& flags) {
  if (absl::Status status = flags.transport.CheckForOwnServer("demo"); !status.ok()) return status;

  absl::StatusOr<apps::ServerProcess> server = apps::ServerProcess::Start(
      flags.transport.ForChild({apps::OwnExecutable(), "serve", "--listen=127.0.0.1:0",
                                "--threads=2", "--workers=1", "--json"}));
  if (!server.ok()) return server.status();
  flags.connect = {server->address()};
  flags.timeout = std::chrono::minutes(1);
  absl::StatusOr<apps::Client> link = flags.Start();
  if (!link.ok()) return link.status();
  const absl::StatusOr<std::string> other =
      AddressOfShard(link->servers.front(), {.threads = 2}, 1);
  if (!other.ok()) return other.status();
  Client first(link->endpoint, link->servers.front());
  Client second(link->endpoint, *other);
  return Demo(*server, {link->endpoint, first}, {link->endpoint, second}).Run();
}

}  // namespace

void AddDemoCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("demo", "Start a server, and show ordered scans beside short calls", RunDemo);
  flags->transport.AddTo(command);
}

}  // namespace flit::masstree::cli
