#include "flit/apps/masstree/tree/entry.h"

#include <new>

namespace flit::masstree {

Record* Record::Create(std::string_view key, size_t offset, std::string_view value) {
  const std::string_view kept = key.substr(std::min(offset, key.size()));
  void* memory = ::operator new(sizeof(Record) + kept.size() + value.size());
  char* bytes = static_cast<char*>(memory) + sizeof(Record);
  kept.copy(bytes, kept.size());
  value.copy(bytes + kept.size(), value.size());
  return new (memory) Record(key.size(), kept.size(), value.size());
}

void Record::Destroy(void* record) { ::operator delete(record); }

Entry Entry::For(std::string_view key, size_t offset, std::string_view value) {
  Entry entry = {.place = Place::Of(key.substr(offset))};
  if (entry.place.goes_on() || value.size() > sizeof(entry.payload)) {
    entry.form = kRecord;
    entry.payload = std::bit_cast<uint64_t>(Record::Create(key, offset + kSliceBytes, value));
  } else {
    entry.form = static_cast<uint8_t>(value.size());
    value.copy(reinterpret_cast<char*>(&entry.payload), value.size());
  }
  return entry;
}

}  // namespace flit::masstree
