#include "flit/apps/masstree/tree/layer.h"

#include <array>
#include <vector>

#include "flit/apps/masstree/tree/usage.h"

namespace flit::masstree {
namespace {

// Null for a root. Until the lock is held, a split may move the node to another parent.
Interior* LockParent(const Node* node) {
  for (;;) {
    Interior* parent = node->parent.Load();
    if (parent == nullptr) return nullptr;
    parent->version.Lock();
    if (node->parent.Load() == parent) return parent;
    parent->version.Unlock();
  }
}

// Tells the ancestors that `node`, which has lost its first child, now starts at `from`. Unlocks
// it.
void RaiseStart(Interior* node, Slice from) {
  for (int index = 0; index == 0;) {
    // The node has a parent, since the first leaf is never removed.
    Interior* parent = LockParent(node);
    index = parent->IndexOf(node);
    if (index > 0) parent->SetFrom(index, from);
    node->version.Unlock();
    node = parent;
  }
  node->version.Unlock();
}

// Takes a locked leaf out of its parent, with every ancestor that has no other child. Unlocks it.
void Detach(Leaf* leaf, Change& change) {
  std::vector<Interior*> childless;
  Node* node = leaf;
  Interior* parent = LockParent(node);
  for (; parent->size() == 1; parent = LockParent(node)) {
    parent->version.MarkDeleted();
    childless.push_back(parent);
    node->version.Unlock();
    node = parent;
  }
  const int index = parent->IndexOf(node);
  const Slice second_from = parent->At(1).from;
  parent->Remove(index);
  node->version.Unlock();
  index == 0 ? RaiseStart(parent, second_from) : parent->version.Unlock();
  change.Retire(leaf);
  for (Interior* ancestor : childless) change.Retire(ancestor);
}

void Destroy(Node* node) {
  if (!node->is_leaf) {
    auto* interior = static_cast<Interior*>(node);
    for (int i = 0; i < interior->size(); ++i) Destroy(interior->At(i).child);
    delete interior;
    return;
  }
  auto* leaf = static_cast<Leaf*>(node);
  const Permutation order = leaf->permutation.Load();
  for (int rank = 0; rank < order.size(); ++rank) {
    const Entry entry = leaf->At(order, rank);
    if (entry.has_record()) Record::Destroy(entry.record());
    if (entry.has_layer()) delete entry.layer();
  }
  delete leaf;
}

}  // namespace

Layer::Layer() : root_(new Leaf(0)) { Usage::Take(Usage::OnHeap(sizeof(Layer))); }

Layer::Layer(const Entry& only) : Layer() { static_cast<Leaf*>(root_.Load())->Insert(0, only); }

Layer::~Layer() {
  Usage::Give(Usage::OnHeap(sizeof(Layer)));
  if (Node* root = root_.Load()) Destroy(root);
}

void Layer::Prefetch(std::span<const Slice> slices) const {
  std::array<const Node*, kMostPrefetched> nodes;
  nodes.fill(root_.Load());
  // All leaves are equally far below a node.
  while (!slices.empty() && nodes[0] != nullptr && !nodes[0]->is_leaf) {
    for (size_t i = 0; i < slices.size(); ++i) {
      nodes[i] = static_cast<const Interior*>(nodes[i])->ChildFor(slices[i]);
      nodes[i]->Prefetch();
    }
  }
}

Leaf* Layer::Lock(Slice slice) {
  for (Leaf* leaf = nullptr;;) {
    leaf = Sight(slice, leaf).leaf;
    if (leaf == nullptr) return nullptr;
    leaf->version.Lock();
    if (!leaf->version.deleted() && slice <= leaf->last.Load()) return leaf;
    leaf->version.Unlock();
  }
}

void Layer::Insert(Leaf* leaf, int rank, const Entry& entry) {
  if (!leaf->permutation.Load().full()) {
    leaf->Insert(rank, entry);
    return leaf->version.Unlock();
  }
  Leaf* right = leaf->SplitAndInsert(rank, entry);
  AddSibling(leaf, {.from = right->first, .child = right});
}

// Both halves of a split stay locked until their parent knows of it.
void Layer::AddSibling(Node* left, Interior::Branch right) {
  while (right.child != nullptr) {
    Interior* parent = LockParent(left);
    Interior::Branch overflow;
    if (parent != nullptr) {
      overflow = parent->Insert(parent->IndexOf(left) + 1, right);
    } else {
      const std::array<Interior::Branch, 2> both = {{{.child = left}, right}};
      parent = new Interior(both, /*locked=*/true);
      root_.Store(parent);
    }
    left->version.Unlock();
    right.child->version.Unlock();
    left = parent;
    right = overflow;
  }
  left->version.Unlock();
}

bool Layer::Remove(Leaf* leaf, int rank, Change& change) {
  leaf->Remove(rank);
  const bool emptied = leaf->permutation.Load().empty();
  leaf->version.Unlock();
  if (emptied && leaf->first != 0) DropIfEmpty(leaf, change);
  return emptied;
}

void Layer::DropIfEmpty(Leaf* leaf, Change& change) {
  Leaf* before = Lock(leaf->first - 1);
  if (before == nullptr) return;
  // Another thread has already removed the leaf.
  if (before->next.Load() != leaf) return before->version.Unlock();
  leaf->version.Lock();
  if (!leaf->permutation.Load().empty()) {
    leaf->version.Unlock();
    return before->version.Unlock();
  }
  leaf->version.MarkDeleted();
  before->version.BeginChange();
  before->last.Store(leaf->last.Load());
  before->next.Store(leaf->next.Load());
  // `before` stays locked, so that it cannot split among its new slices until the ancestors point
  // there.
  Detach(leaf, change);
  before->version.Unlock();
  ShortenRoot(change);
}

void Layer::ShortenRoot(Change& change) {
  for (Node* node = root_.Load(); node != nullptr && !node->is_leaf; node = root_.Load()) {
    auto* root = static_cast<Interior*>(node);
    root->version.Lock();
    const bool is_root = root_.Load() == root;
    const bool needless = is_root && root->size() == 1;
    if (needless) {
      Node* child = root->At(0).child;
      root->version.MarkDeleted();
      // In this order, since a child without a parent may split and make a root of its own.
      root_.Store(child);
      child->parent.Store(nullptr);
      change.Retire(root);
    }
    root->version.Unlock();
    if (is_root && !needless) return;
  }
}

bool Layer::CloseIfEmpty(Change& change) {
  Leaf* leaf = Lock(0);
  // If the root has yet to be shortened, whoever does that will come here too.
  const bool empty = root_.Load() == leaf && leaf->permutation.Load().empty();
  if (empty) {
    leaf->version.MarkDeleted();
    root_.Store(nullptr);
    change.Retire(leaf);
  }
  leaf->version.Unlock();
  return empty;
}

}  // namespace flit::masstree
