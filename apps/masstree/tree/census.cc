#include "flit/apps/masstree/tree/census.h"

namespace flit::masstree {
namespace {

class Walker {
 public:
  void WalkLayer(const Layer& layer, bool is_top) {
    ++census.layers;
    census.bytes += sizeof(Layer);
    const size_t keys_before = census.keys;
    const Leaf* latest = nullptr;
    const Node* root = layer.root();
    Require(root->is_leaf || static_cast<const Interior*>(root)->size() > 1,
            "a root has one child");
    Walk(root, nullptr, 0, kLastSlice, latest);
    Require(latest->next.Load() == nullptr, "the last leaf has a next");
    Require(is_top || census.keys > keys_before, "an empty layer was kept");
  }

  Census census;
  absl::Status status;

 private:
  void Require(bool holds, const char* fault) {
    if (!holds) status.Update(absl::InternalError(fault));
  }

  void Walk(const Node* node, const Interior* parent, Slice first, Slice last,
            const Leaf*& latest) {
    census.bytes += kNodeBytes;
    Require(node->parent.Load() == parent, "a node names the wrong parent");
    Require(!node->version.deleted(), "a deleted node can be reached");
    Require(first <= last, "children are out of order");
    if (node->is_leaf) {
      const auto* leaf = static_cast<const Leaf*>(node);
      Require(leaf->first == first && leaf->last.Load() == last, "a leaf's bounds are wrong");
      Require(latest == nullptr || latest->next.Load() == leaf, "a leaf's link is wrong");
      latest = leaf;
      return WalkEntries(*leaf);
    }
    ++census.interiors;
    const auto* interior = static_cast<const Interior*>(node);
    for (int i = 0; i < interior->size(); ++i) {
      Walk(interior->At(i).child, interior, i == 0 ? first : interior->At(i).from,
           i + 1 == interior->size() ? last : interior->At(i + 1).from - 1, latest);
    }
  }

  void WalkEntries(const Leaf& leaf) {
    ++census.leaves;
    const Permutation order = leaf.permutation.Load();
    Require(!order.empty() || leaf.first == 0, "an empty leaf was kept");
    for (int rank = 0; rank < order.size(); ++rank) {
      const Entry entry = leaf.At(order, rank);
      Require(entry.place.slice >= leaf.first && entry.place.slice <= leaf.last.Load(),
              "an entry is in the wrong leaf");
      Require(rank == 0 || leaf.At(order, rank - 1).place < entry.place,
              "entries are out of order");
      if (entry.has_record()) census.bytes += entry.record()->footprint();
      entry.has_layer() ? WalkLayer(*entry.layer(), false) : void(++census.keys);
    }
  }
};

}  // namespace

absl::StatusOr<Census> TakeCensus(const Tree& tree) {
  Walker walker;
  walker.WalkLayer(tree.top(), true);
  if (!walker.status.ok()) return walker.status;
  return walker.census;
}

}  // namespace flit::masstree
