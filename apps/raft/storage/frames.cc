#include "flit/apps/raft/storage/frames.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/common/bytes.h"
#include "flit/apps/common/crc32c.h"
#include "flit/apps/common/random_number.h"

namespace flit::raft {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kPreambleBytes = 24;
constexpr size_t kHeaderBytes = 24;
constexpr size_t kSummedBytes = 20;  // Of either.
constexpr size_t kMarkBytes = 12;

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

// It is overwritten in place, so a crash may have torn it. Then it proves nothing.
uint64_t ReadMark(std::string_view mark) {
  const uint64_t synced = apps::ByteReader(mark).U64();
  return mark == EncodeMark(synced) ? synced : 0;
}

}  // namespace

absl::StatusOr<FrameWriter> FrameWriter::Create(Directory& directory, const std::string& name,
                                                std::string_view magic) {
  absl::StatusOr<std::unique_ptr<File>> file = directory.Create(name);
  if (!file.ok()) return file.status();
  // No client can know it, so no value can pass for a frame.
  const uint64_t salt = apps::RandomNumber();
  std::string preamble;
  apps::ByteWriter writer(preamble);
  writer.Raw(magic).U32(kVersion).U64(salt);
  writer.U32(apps::Crc32c(preamble));
  writer.Raw(EncodeMark(0));
  if (absl::Status status = (*file)->Write(0, preamble); !status.ok()) return status;
  return FrameWriter(*std::move(file), salt, preamble.size());
}

std::string FrameWriter::HeaderFor(std::string_view payload) const {
  std::string header;
  apps::ByteWriter writer(header);
  writer.U64(salt_).U64(payload.size()).U32(apps::Crc32c(payload));
  writer.U32(HeaderSum(header, end_));
  return header;
}

absl::Status FrameWriter::Append(std::string_view payload) {
  const std::string frame = HeaderFor(payload).append(payload);
  return file_->Write(std::exchange(end_, end_ + frame.size()), frame);
}

absl::Status FrameWriter::Sync() {
  if (absl::Status status = file_->Sync(); !status.ok()) return status;
  // An empty frame, which the next overwrites.
  return file_->Write(end_, HeaderFor({}));
}

absl::Status FrameWriter::Mark() { return file_->Write(kPreambleBytes, EncodeMark(end_)); }

absl::Status FrameWriter::Reserve(size_t step) {
  if (end_ + kHeaderBytes <= reserved_) return absl::OkStatus();
  reserved_ = end_ + step;
  return file_->Write(end_, std::string(step, 0));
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

  const uint64_t synced = ReadMark(preamble.Raw(kMarkBytes));
  if (!preamble.ok()) return absl::DataLossError("is damaged at its start");

  Frames frames;
  uint64_t offset = kPreambleBytes + kMarkBytes;
  while (const std::optional<Header> header = HeaderAt(file, offset, salt)) {
    const std::string_view payload = file.substr(offset + kHeaderBytes, header->length);
    if (payload.size() != header->length || apps::Crc32c(payload) != header->sum) break;
    if (!payload.empty()) frames.payloads.push_back(payload);
    offset += kHeaderBytes + payload.size();
  }
  if (offset < synced) {
    return absl::DataLossError(
        absl::StrCat("is damaged at byte ", offset, ", and had been synced up to byte ", synced));
  }
  // A frame is written only once the one before is synced, so a later one proves that this was
  // whole.
  for (size_t later = offset; (later = file.find(salt, later + 1)) != std::string_view::npos;) {
    if (HeaderAt(file, later, salt))
      return absl::DataLossError(absl::StrCat("is damaged at byte ", offset));
  }
  const size_t last = file.substr(offset).find_last_not_of('\0');
  if (last != std::string_view::npos) frames.torn_bytes = last + 1;
  return frames;
}

}  // namespace flit::raft
