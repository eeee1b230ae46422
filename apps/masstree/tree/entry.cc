#include "flit/apps/masstree/tree/entry.h"

#include <new>

#include "flit/apps/masstree/tree/usage.h"

namespace flit::masstree {

Record* Record::Create(std::string_view key, size_t offset, std::string_view value) {
  const std::string_view kept = key.substr(std::min(offset, key.size()));
  const size_t size = FootprintFor(key, offset, value);
  void* memory = ::operator new(size);
  Usage::Take(Usage::OnHeap(size));
  char* bytes = static_cast<char*>(memory) + sizeof(Record);
  kept.copy(bytes, kept.size());
  value.copy(bytes + kept.size(), value.size());
  return new (memory) Record(key.size(), kept.size(), value.size());
}

void Record::Destroy(void* record) {
  Usage::Give(Usage::OnHeap(static_cast<Record*>(record)->footprint()));
  ::operator delete(record);
}

size_t Entry::RecordBytesFor(std::string_view key, size_t offset, std::string_view value) {
  const bool fits_leaf = key.size() - offset <= kSliceBytes && value.size() <= sizeof(payload);
  return fits_leaf ? 0 : Record::FootprintFor(key, offset + kSliceBytes, value);
}

Entry Entry::For(std::string_view key, size_t offset, std::string_view value) {
  Entry entry = {.place = Place::Of(key.substr(offset))};
  if (RecordBytesFor(key, offset, value) > 0) {
    entry.form = kRecord;
    entry.payload = std::bit_cast<uint64_t>(Record::Create(key, offset + kSliceBytes, value));
  } else {
    entry.form = static_cast<uint8_t>(value.size());
    value.copy(reinterpret_cast<char*>(&entry.payload), value.size());
  }
  return entry;
}

}  // namespace flit::masstree
