// The scope of one write. It pins the epoch, and keeps what the write removes. It frees memory only
// at the end, once it holds no pin or lock that could delay others.
#pragma once

#include <optional>

#include "flit/apps/masstree/tree/entry.h"
#include "flit/apps/masstree/tree/epoch.h"
#include "flit/apps/masstree/tree/limbo.h"

namespace flit::masstree {

class Change {
 public:
  explicit Change(Limbo& limbo) : limbo_(limbo), pin_(std::in_place) {}
  ~Change() {
    pin_.reset();
    if (collect_) limbo_.Collect();
  }

  void Retire(Record* record) { Add({record, Record::Destroy, record->footprint()}); }

  template <typename T>
  void Retire(T* object) {
    Add({object, [](void* dead) { delete static_cast<T*>(dead); }, sizeof(T)});
  }

 private:
  void Add(Limbo::Garbage garbage) { collect_ |= limbo_.Add(*pin_, garbage); }

  Limbo& limbo_;
  std::optional<EpochPin> pin_;
  bool collect_ = false;
};

}  // namespace flit::masstree
