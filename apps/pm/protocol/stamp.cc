#include "flit/apps/pm/protocol/stamp.h"

namespace flit::pm::internal {
namespace {

void AppendZones(const Zones& zones, apps::ByteWriter& writer) {
  for (size_t first = 0; first < kMostZones; first += 64) {
    writer.U64((zones >> first & Zones(UINT64_MAX)).to_ullong());
  }
}

Zones ReadZones(apps::ByteReader& reader) {
  Zones zones;
  for (size_t first = 0; first < kMostZones; first += 64) zones |= Zones(reader.U64()) << first;
  return zones;
}

}  // namespace

void Stamp::AppendTo(apps::ByteWriter& writer) const {
  writer.U64(set).U64(generation).U64(mark).U32(replicas).U8(repairing ? 1 : 0).U64(since);
  AppendZones(writing, writer);
  AppendZones(missed, writer);
}

Stamp Stamp::From(apps::ByteReader& reader) {
  Stamp stamp = {reader.U64(), reader.U64(), reader.U64(), reader.U32(), reader.UpTo(true)};
  if (reader.rest().empty()) return stamp;
  stamp.since = reader.U64();
  stamp.writing = ReadZones(reader);
  stamp.missed = ReadZones(reader);
  return stamp;
}

}  // namespace flit::pm::internal
