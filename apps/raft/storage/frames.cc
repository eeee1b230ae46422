#include "flit/apps/raft/storage/frames.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/crc32c.h"
#include "flit/apps/support/bytes.h"
#include "flit/base/environment.h"

namespace flit::raft {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kPreambleBytes = 24;
constexpr size_t kHeaderBytes = 24;
constexpr size_t kSummedBytes = 20;  // What the preamble's or a header's checksum covers.
constexpr size_t kMarkBytes = 12;
// The length in the end sign that is written with a frame. The one written after its sync has zero.
constexpr uint64_t kUnsyncedEnd = UINT64_MAX;

struct Header {
  uint64_t length;
  uint32_t sum;
};

uint32_t HeaderSum(std::string_view header, uint64_t offset) {
  return apps::Crc32c(header.substr(0, kSummedBytes), static_cast<uint32_t>(offset));
}

std::optional<Header> HeaderAt(std::string_view file, uint64_t offset, std::string_view salt) {
  const std::string_view bytes = file.substr(offset, kHeaderBytes);
  apps::ByteReader reader(bytes);
  const bool salted = reader.Raw(salt.size()) == salt;
  const Header header = {reader.U64(), reader.U32()};
  if (!salted || reader.U32() != HeaderSum(bytes, offset) || !reader.ok()) return std::nullopt;
  return header;
}

std::string EncodeMark(uint64_t synced) {
  std::string mark;
  apps::ByteWriter writer(mark);
  writer.U64(synced);
  writer.U32(apps::Crc32c(mark));
  return mark;
}

// The mark is overwritten in place, so a crash may have torn it. A torn mark gives nullopt.
std::optional<uint64_t> ReadMark(std::string_view mark) {
  const uint64_t synced = apps::ByteReader(mark).U64();
  return mark == EncodeMark(synced) ? std::optional(synced) : std::nullopt;
}

}  // namespace

absl::StatusOr<FrameWriter> FrameWriter::Create(Directory& directory, const std::string& name,
                                                std::string_view magic) {
  absl::StatusOr<std::unique_ptr<File>> file = directory.Create(name);
  if (!file.ok()) return file.status();
  // The salt is random and unknown to clients, so that no stored value can be mistaken for a frame.
  const uint64_t salt = internal::RandomNumber();
  std::string preamble;
  apps::ByteWriter writer(preamble);
  writer.Raw(magic).U32(kVersion).U64(salt);
  writer.U32(apps::Crc32c(preamble));
  writer.Raw(EncodeMark(0));
  if (absl::Status status = (*file)->Write(0, preamble); !status.ok()) return status;
  return FrameWriter(*std::move(file), salt, preamble.size());
}

absl::StatusOr<FrameWriter> FrameWriter::Resume(Directory& directory, const std::string& name,
                                                const Tail& tail) {
  absl::StatusOr<std::unique_ptr<File>> file = directory.Reopen(name);
  if (!file.ok()) return file.status();
  // Write the tail again. After a failed sync, Linux may show bytes that it will never write to
  // disk.
  absl::Status status = (*file)->Write(tail.end - tail.unsynced_frame.size(), tail.unsynced_frame);
  // The place of the end sign is left as it is, so that a crash here does not change the verdict.
  if (const uint64_t rest = tail.end + kHeaderBytes; status.ok() && tail.used_bytes > rest)
    status = (*file)->Write(rest, std::string(tail.used_bytes - rest, 0));
  if (status.ok()) status = (*file)->Sync();
  if (!status.ok()) return status;
  FrameWriter writer(*std::move(file), tail.salt, tail.end);
  writer.synced_ = tail.end;
  writer.reserved_ = tail.file_bytes;
  if (!tail.mark_is_whole) status = writer.MarkDurably();
  if (!status.ok()) return status;
  return writer;
}

std::string FrameWriter::HeaderFor(uint64_t offset, uint64_t length, uint32_t sum) const {
  std::string header;
  apps::ByteWriter writer(header);
  writer.U64(salt_).U64(length).U32(sum);
  writer.U32(HeaderSum(header, offset));
  return header;
}

absl::Status FrameWriter::Append(std::string_view payload) {
  const uint64_t start = std::exchange(end_, end_ + kHeaderBytes + payload.size());
  std::string bytes = HeaderFor(start, payload.size(), apps::Crc32c(payload));
  bytes.reserve(2 * kHeaderBytes + payload.size());
  return file_->Write(start, bytes.append(payload).append(HeaderFor(end_, kUnsyncedEnd, 0)));
}

absl::Status FrameWriter::AppendParts(std::initializer_list<std::string_view> parts) {
  const uint64_t start = std::exchange(end_, end_ + kHeaderBytes);
  uint32_t sum = 0;
  for (const std::string_view part : parts) {
    if (absl::Status status = file_->Write(end_, part); !status.ok()) return status;
    end_ += part.size();
    sum = apps::Crc32c(part, sum);
  }
  const absl::Status status =
      file_->Write(start, HeaderFor(start, end_ - start - kHeaderBytes, sum));
  return status.ok() ? file_->Write(end_, HeaderFor(end_, kUnsyncedEnd, 0)) : status;
}

absl::Status FrameWriter::SyncFrames() {
  const absl::Status status = file_->Sync();
  if (status.ok()) synced_ = end_;
  return status;
}

absl::Status FrameWriter::NoteSynced() {
  return file_->Write(end_, HeaderFor(end_, 0, apps::Crc32c({})));
}

absl::Status FrameWriter::Sync() {
  const absl::Status status = SyncFrames();
  return status.ok() ? NoteSynced() : status;
}

absl::Status FrameWriter::SyncAndMark() {
  absl::Status status = SyncFrames();
  if (status.ok()) status = MarkDurably();
  return status.ok() ? NoteSynced() : status;
}

absl::Status FrameWriter::Mark() { return file_->Write(kPreambleBytes, EncodeMark(synced_)); }

absl::Status FrameWriter::MarkDurably() {
  const absl::Status status = Mark();
  return status.ok() ? file_->Sync() : status;
}

absl::Status FrameWriter::Reserve(size_t step) {
  const uint64_t used = end_ + kHeaderBytes;
  if (used <= reserved_) return absl::OkStatus();
  reserved_ = used + step;
  // The zeros are only an optimisation, so a disk without room for them does not count as full.
  const absl::Status status = file_->Write(used, std::string(step, 0));
  return absl::IsResourceExhausted(status) ? absl::OkStatus() : status;
}

absl::StatusOr<Frames> ReadFrames(std::string_view file, std::string_view magic) {
  apps::ByteReader preamble(file);
  if (preamble.Raw(magic.size()) != magic)
    return absl::DataLossError("is damaged, or is not flit-raft's");
  const uint32_t version = preamble.U32();
  const std::string_view salt = preamble.Raw(sizeof(uint64_t));
  if (preamble.U32() != apps::Crc32c(file.substr(0, kSummedBytes)) || !preamble.ok()) {
    return absl::DataLossError("is damaged at its start");
  }
  if (version != kVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("has format version ", version, "; this release reads ", kVersion));
  }

  const std::optional<uint64_t> synced = ReadMark(preamble.Raw(kMarkBytes));
  if (!preamble.ok()) return absl::DataLossError("is damaged at its start");

  Frames frames;
  Tail& tail = frames.tail;
  uint64_t offset = kPreambleBytes + kMarkBytes;
  std::string_view unsynced_frame;
  while (const std::optional<Header> header = HeaderAt(file, offset, salt)) {
    if (header->length == kUnsyncedEnd) {
      tail.closed = true;
      offset += kHeaderBytes;
      break;
    }
    const std::string_view payload = file.substr(offset + kHeaderBytes, header->length);
    if (payload.size() != header->length || apps::Crc32c(payload) != header->sum) break;
    tail.closed = payload.empty();
    unsynced_frame = file.substr(offset, payload.empty() ? 0 : kHeaderBytes + payload.size());
    offset += kHeaderBytes + payload.size();
    if (payload.empty()) continue;
    frames.payloads.push_back(payload);
    tail.end = offset;
  }
  if (tail.end < synced.value_or(0)) {
    return absl::DataLossError(absl::StrCat("is damaged at byte ", tail.end,
                                            ", and had been synced up to byte ", *synced));
  }
  // A frame is written only after the previous one is synced, so finding a later frame proves that
  // this one was once whole.
  for (size_t later = offset; (later = file.find(salt, later + 1)) != std::string_view::npos;) {
    const std::optional<Header> header = HeaderAt(file, later, salt);
    if (header && header->length != kUnsyncedEnd)
      return absl::DataLossError(absl::StrCat("is damaged at byte ", offset));
  }
  tail.salt = apps::ByteReader(salt).U64();
  tail.file_bytes = file.size();
  tail.used_bytes = file.find_last_not_of('\0') + 1;
  tail.torn_bytes = std::max(tail.used_bytes, offset) - offset;
  tail.mark_is_whole = synced.has_value();
  tail.unsynced_frame = unsynced_frame;
  return frames;
}

}  // namespace flit::raft
