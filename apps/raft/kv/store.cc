#include "flit/apps/raft/kv/store.h"

#include <algorithm>
#include <utility>

#include "flit/apps/disk/crc32c.h"

namespace flit::raft {
namespace {

constexpr size_t kKeysPerStep = 8192;
constexpr size_t kPairOverhead = 9;

absl::string_view Lookup(std::string_view key) { return {key.data(), key.size()}; }

}  // namespace

size_t Store::ShardOf(std::string_view key) { return apps::Crc32c(key) % kShards; }

Store::Result Store::Apply(Index index, std::string_view command) {
  const std::optional<Command> parsed = ParseCommand(command);
  if (!parsed) return {};
  if (parsed->verb == Verb::kOpenSession) {
    // The id includes the log index, so that a resent request cannot revive a session that has
    // expired.
    const uint64_t id = parsed->session + index;
    sessions_.Open(id, index, /*most=*/parsed->sequence);
    return {Outcome::kDone, id};
  }
  Sessions::Lane* const lane = sessions_.Use(parsed->session, parsed->lane, index);
  if (lane == nullptr) return {Outcome::kSessionExpired};
  if (parsed->sequence < lane->sequence) return {Outcome::kSuperseded};
  if (parsed->sequence == lane->sequence) return {lane->outcome};
  *lane = {parsed->sequence, Change(*parsed)};
  return {.outcome = lane->outcome, .changed = lane->outcome == Outcome::kDone};
}

Outcome Store::Change(const Command& command) {
  const size_t number = ShardOf(command.key);
  if (!copies_.empty()) [[unlikely]]
    BeforeChanging(number);
  Shard& shard = shards_[number];
  if (command.verb != Verb::kPut) {
    const auto found = shard.find(Lookup(command.key));
    if (found == shard.end()) {
      if (command.verb != Verb::kCreate) return Outcome::kAbsent;
    } else if (command.verb == Verb::kDelete) {
      --keys_;
      bytes_ -= kPairOverhead + found->first.size() + found->second.size();
      shard.erase(found);
      return Outcome::kDone;
    } else if (command.verb == Verb::kCreate || found->second != command.expected) {
      return Outcome::kMismatch;
    }
  }
  Set(shard, command.key, command.value);
  return Outcome::kDone;
}

void Store::Set(Shard& shard, std::string_view key, std::string_view value) {
  const auto [place, added] = shard.try_emplace(Lookup(key));
  if (added) {
    ++keys_;
    bytes_ += kPairOverhead + key.size();
  }
  std::string& stored = place->second;
  bytes_ += value.size() - stored.size();
  stored = value;
  if (stored.capacity() > stored.size() + stored.size() / 4 + 32) stored.shrink_to_fit();
}

const std::string* Store::Find(std::string_view key) const {
  const Shard& shard = shards_[ShardOf(key)];
  const auto found = shard.find(Lookup(key));
  return found == shard.end() ? nullptr : &found->second;
}

size_t Store::MostGrowthBy(const Command& command) {
  if (command.verb == Verb::kOpenSession || command.verb == Verb::kDelete) return 0;
  return kMemoryPerKey + kPairOverhead + command.key.size() + command.value.size();
}

size_t Store::GrowthBy(const Command& command) const {
  const size_t most = MostGrowthBy(command);
  const std::string* const old = most == 0 ? nullptr : Find(command.key);
  if (old == nullptr) return most;
  return command.value.size() - std::min(command.value.size(), old->size());
}

std::shared_ptr<Store::Copy> Store::StartCopy(Copy copy) {
  std::erase_if(copies_, [](const std::weak_ptr<Copy>& other) { return other.expired(); });
  auto started = std::make_shared<Copy>(std::move(copy));
  copies_.push_back(started);
  return started;
}

void Store::Continue(Copy& copy) {
  const size_t pieces = copy.pieces.count();
  for (size_t keys = 0; !copy.is_whole() && copy.pieces.count() == pieces && keys < kKeysPerStep;) {
    keys += shards_[copy.next_shard].size();
    CopyShard(copy.next_shard++, copy);
    if (copy.is_whole()) copy.pieces.Close();
  }
}

void Store::CopyShard(size_t shard, Copy& copy) const {
  if (copy.copied[shard]) return;
  copy.copied[shard] = true;
  for (const auto& [key, value] : shards_[shard]) {
    if (key.starts_with(copy.prefix))
      copy.pieces.StartRecord(kPairTag).Text(key).Text(copy.has_values ? value
                                                                       : std::string_view());
  }
}

void Store::BeforeChanging(size_t shard) {
  std::erase_if(copies_, [&](const std::weak_ptr<Copy>& weak) {
    const std::shared_ptr<Copy> copy = weak.lock();
    if (copy == nullptr || copy->is_whole()) return true;
    CopyShard(shard, *copy);
    return false;
  });
}

void Store::StartSnapshot(size_t piece_bytes) {
  snapshot_ = StartCopy({Pieces(piece_bytes)});
  sessions_.Save([this] { return snapshot_->pieces.StartRecord(kSessionTag); });
}

std::optional<std::vector<std::string>> Store::ContinueSnapshot() {
  Continue(*snapshot_);
  if (!snapshot_->is_whole()) return std::nullopt;
  std::vector<std::string> pieces(snapshot_->pieces.count());
  for (std::string& piece : pieces) piece = snapshot_->pieces.TakeFirst();
  snapshot_.reset();
  return pieces;
}

bool Store::Load(std::string_view piece) {
  apps::ByteReader reader(piece);
  while (!reader.rest().empty()) {
    const uint8_t tag = reader.U8();
    if (tag == kSessionTag) {
      sessions_.LoadOne(reader);
    } else if (tag == kPairTag) {
      const std::string_view key = reader.Text();
      Set(shards_[ShardOf(key)], key, reader.Text());
    } else {
      reader.Refuse();
    }
  }
  return reader.ok();
}

}  // namespace flit::raft
