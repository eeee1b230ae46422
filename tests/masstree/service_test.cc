// The Masstree service and its client, on a simulated network.

#include <string>
#include <vector>

#include "flit/tests/masstree/served_tree.h"
#include "flit/tests/rpc/status_is.h"

namespace flit::masstree {
namespace {

using ::testing::ElementsAre;
using testing::Is;
using Keys = std::vector<std::string>;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

class Service : public ServedTree {
 protected:
  absl::StatusOr<bool> Put(std::string_view key, std::string_view value) {
    return Await<absl::StatusOr<bool>>([&](auto done) { client_->Put(key, value, done); });
  }
  absl::StatusOr<bool> Delete(std::string_view key) {
    return Await<absl::StatusOr<bool>>([&](auto done) { client_->Delete(key, done); });
  }
  std::optional<std::string> Get(std::string_view key) {
    return Await<std::optional<std::string>>([&](auto done) {
      client_->Get(key,
                   [done](const auto& value) { done(std::optional<std::string>(value.value())); });
    });
  }
  // Calls `between` after each page.
  absl::Status Scan(const ScanRequest& request, const std::function<bool()>& between = {}) {
    keys_.clear();
    pages_.clear();
    const auto read = [&](std::span<const Pair> pairs) {
      pages_.push_back(pairs.size());
      for (const Pair& pair : pairs) keys_.emplace_back(pair.key);
      return !between || between();
    };
    return Await<absl::Status>([&](auto done) { client_->Scan(request, read, done); });
  }
  absl::StatusOr<std::string> Raw(MethodId method, std::string_view bytes) {
    const auto reply = client_->session().CallBlocking(method, client_->session().Copy(bytes));
    if (!reply.ok()) return reply.status();
    return std::string(reply->text());
  }
  Keys StoreNumbers(size_t count) {
    Keys keys;
    for (size_t i = 0; i < count; ++i)
      tree_.Put(keys.emplace_back(std::to_string(100'000 + i)), "");
    return keys;
  }

  Keys keys_;
  std::vector<size_t> pages_;
};

TEST_F(Service, TellsEmptyFromAbsent) {
  EXPECT_EQ(Get(""), std::nullopt);
  EXPECT_FALSE(Put("", "").value());
  EXPECT_EQ(Get(""), "");
  EXPECT_EQ(Get({"\0", 1}), std::nullopt);
  EXPECT_TRUE(Put("", "value").value());
  EXPECT_EQ(Get(""), "value");
  EXPECT_TRUE(Delete("").value());
  EXPECT_FALSE(Delete("").value());
}

TEST_F(Service, NamesItsMethodsForMetrics) {
  std::vector<std::string> names;
  for (const MethodStats& method : server_->stats().methods) names.push_back(method.name);
  EXPECT_THAT(names, ::testing::IsSupersetOf({"masstree.Get", "masstree.StreamScan"}));
  EXPECT_THAT(names, ::testing::Not(::testing::Contains("")));
}

TEST_F(Service, TakesTheLimitsAndRefusesMoreAtBothEnds) {
  const std::string key(kMaxKeyBytes, 'k'), value(kMaxValueBytes, 'v');
  ASSERT_TRUE(Put(key, value).ok());
  EXPECT_THAT(Put(key + "k", "").status(), Is(kInvalid, "key of 4097 bytes"));
  EXPECT_THAT(Put(key, value + "v").status(), Is(kInvalid, "value of 1048577 bytes"));
  EXPECT_THAT(Scan({.start = key + "k"}), Is(kInvalid, "limit of 4096"));
  EXPECT_THAT(Raw(kGet, key + "k").status(), Is(kInvalid, "limit of 4096"));
  EXPECT_THAT(Raw(kDelete, key + "k").status(), Is(kInvalid, "limit of 4096"));
  EXPECT_THAT(Raw(kScan, Encode({.start = key + "k"})).status(), Is(kInvalid, "limit of 4096"));
  EXPECT_THAT(Raw(kPut, std::string(4, '\0') + value + "v").status(), Is(kInvalid, "limit"));
  EXPECT_THAT(Raw(kPut, {"\x09\0\0\0short", 9}).status(), Is(kInvalid, "malformed"));
  EXPECT_THAT(Raw(kScan, "\x01").status(), Is(kInvalid, "malformed"));
  EXPECT_EQ(Get(key), value);
}

TEST_F(Service, AnswersEachOfManyGetsThatArriveTogether) {
  for (int i = 0; i < 1000; i += 2) tree_.Put(std::to_string(i), std::to_string(-i));
  for (const int count : {1000, 17, 33, 1}) {
    int answered = 0;
    for (int i = 0; i < count; ++i) {
      client_->Get(std::to_string(i), [&answered, i](const auto& value) {
        EXPECT_EQ(value.value().value_or("absent"), i % 2 == 0 ? std::to_string(-i) : "absent");
        ++answered;
      });
    }
    ASSERT_TRUE(network_.RunUntil([&] { return answered == count; }, std::chrono::milliseconds(1)));
  }
}

TEST_F(Service, KeepsItsWireFormat) {
  using std::string_literals::operator""s;
  EXPECT_EQ(Raw(0x4D54'0002, "\x01\0\0\0kvv"s).value(), "\0"s);
  EXPECT_EQ(Raw(0x4D54'0001, "k").value(), "\x01vv");
  EXPECT_EQ(Raw(0x4D54'0004, "\x05\x09\0\0\0\0\0\0\0\x01\0\0\0z"s).value(),
            "\0\x01\0\0\0k\x02\0\0\0vv"s);
  EXPECT_EQ(Raw(0x4D54'0003, "k").value(), "\x01");
  EXPECT_EQ(Raw(0x4D54'0005, "").value(), "\x01\0\0\0\0\0\0\0\0\0\0\0"s);
}

TEST_F(Service, ScansInPagesOfBoundedCountUnderLoss) {
  Keys keys = StoreNumbers(2 * kPagePairs + 5);
  ASSERT_TRUE(network_.SetFaults({.loss = 0.05, .duplication = 0.05, .reordering = 0.1}).ok());
  ASSERT_TRUE(Scan({}).ok());
  EXPECT_EQ(keys_, keys);
  EXPECT_THAT(pages_, ElementsAre(kPagePairs, kPagePairs, 5));
  EXPECT_EQ(server_->stats().stream_messages_written, 2);
  std::ranges::reverse(keys);
  ASSERT_TRUE(Scan({.start = keys[2], .reverse = true, .count = kPagePairs + 1}).ok());
  EXPECT_EQ(keys_, Keys(keys.begin() + 2, keys.begin() + kPagePairs + 3));
  ASSERT_TRUE(Scan({.count = kPagePairs}).ok());
  EXPECT_THAT(pages_, ElementsAre(kPagePairs));
  ASSERT_TRUE(Scan({.count = 0}).ok());
  EXPECT_THAT(pages_, ElementsAre());
}

TEST_F(Service, ScansByCallsWhileTheServerHasNoStreamToSpare) {
  const Keys keys = StoreNumbers(2 * kPagePairs + 5);
  const ClientStream hog = client_->session().OpenStream(kStreamScan);
  ASSERT_TRUE(Scan({}).ok());
  EXPECT_EQ(keys_, keys);
  EXPECT_EQ(server_->stats().stream_messages_written, 0);
}

TEST_F(Service, StopsStreamingAScanWhoseReaderHasHadEnough) {
  StoreNumbers(20 * kPagePairs);
  ASSERT_TRUE(Scan({}, [&] { return pages_.size() < 2; }).ok());
  EXPECT_THAT(pages_, ElementsAre(kPagePairs, kPagePairs));
  network_.RunFor(std::chrono::milliseconds(10));
  EXPECT_EQ(server_->stats().server_streams, 0);
}

TEST_F(Service, ScansInPagesOfBoundedSize) {
  for (const char* key : {"a", "b", "c"}) tree_.Put(key, std::string(kPageBytes / 2, 'v'));
  tree_.Put("d", std::string(kMaxValueBytes, 'v'));
  ASSERT_TRUE(Scan({}).ok());
  EXPECT_THAT(pages_, ElementsAre(2, 2));
}

TEST_F(Service, GoesOnFromAKeyThatWasDeletedBetweenPages) {
  const Keys keys = StoreNumbers(kPagePairs + 5);
  ASSERT_TRUE(Scan({}, [&] { return tree_.Erase(keys_.back()); }).ok());
  EXPECT_EQ(keys_, keys);
}

TEST_F(Service, EndsAScanWhoseReaderOrClientHasHadEnough) {
  StoreNumbers(kPagePairs + 5);
  EXPECT_TRUE(Scan({}, [] { return false; }).ok());
  EXPECT_THAT(pages_, ElementsAre(kPagePairs));
  const auto destroy_client = [&] {
    client_.reset();
    return true;
  };
  EXPECT_THAT(Scan({}, destroy_client), Is(absl::StatusCode::kCancelled, "destroyed"));
}

TEST_F(Service, FreesWhatTheLastWriteRemoved) {
  ASSERT_TRUE(Put("key", std::string(100, 'v')).ok());
  ASSERT_TRUE(Delete("key").ok());
  EXPECT_GT(tree_.uncollected_bytes(), 100);
  EXPECT_TRUE(
      network_.RunUntil([&] { return tree_.uncollected_bytes() == 0; }, std::chrono::seconds(2)));
}

TEST(AddressOfShard, CountsFromTheThreadThatAnswered) {
  const ServerShape shape = {.threads = 3, .shard = 1};
  EXPECT_EQ(AddressOfShard("host:101", shape, 0).value(), "host:100");
  EXPECT_EQ(AddressOfShard("host:101", shape, 2).value(), "host:102");
  EXPECT_THAT(AddressOfShard("host:101", shape, 3).status(), Is(kInvalid, "no dispatch thread 3"));
}

}  // namespace
}  // namespace flit::masstree
