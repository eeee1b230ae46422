// A layer of the tree. Masstree is a trie of B+trees, and each one indexes 8 bytes of the key.
#pragma once

#include <span>
#include <thread>

#include "flit/apps/masstree/tree/change.h"
#include "flit/apps/masstree/tree/nodes.h"

namespace flit::masstree {

// One B+tree of the trie, over one slice of the keys. Its users must be pinned.
//
// Interior nodes only show the way. A leaf's own bounds say whether it is the right one: a search
// that lands too far left follows the leaves' links, and one that lands too far right starts again.
//
// Locks are taken from an outer layer to an inner one, from a leaf to the next, and from a child to
// its parent. The first leaf stays as long as the layer does; any other that goes leaves its slices
// to the one before it.
class Layer {
 public:
  // A leaf that held the slice. What is read from it is valid only if its version is Unchanged
  // afterwards.
  struct Sighting {
    Leaf* leaf = nullptr;  // Null: the layer has been removed, empty.
    Version::Seen seen = 0;
  };

  Layer();
  explicit Layer(const Entry& only);
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  // Frees everything in the layer.
  ~Layer();

  // `near`, if given, is tried before the root.
  Sighting Sight(Slice slice, Leaf* near = nullptr) const {
    for (Sighting at = near != nullptr ? Sighting{near, near->version.Stable()} : Descend(slice);
         ;) {
      if (at.leaf == nullptr) return at;
      if (Version::IsDeleted(at.seen) || slice < at.leaf->first) [[unlikely]] {
        // Yield, because the writer that will fix the path to the leaf may need this CPU.
        std::this_thread::yield();
        at = Descend(slice);
      } else if (slice <= at.leaf->last.Load()) [[likely]] {
        return at;
      } else {
        Leaf* next = at.leaf->next.Load();
        at.leaf = at.leaf->version.Unchanged(at.seen) ? next : at.leaf;
        at.seen = at.leaf->version.Stable();
      }
    }
  }

  // Fetches the nodes on the way to each slice, a level at a time, so that their cache misses
  // overlap. It validates nothing: a wrong turn only wastes a fetch.
  static constexpr size_t kMostPrefetched = 16;
  void Prefetch(std::span<const Slice> slices) const;

  // The leaf that holds the slice, locked; or null, as above.
  Leaf* Lock(Slice slice);

  // These take a locked leaf, and unlock it.
  void Insert(Leaf* leaf, int rank, const Entry& entry);
  // Gives whether that left the leaf empty, and so perhaps the layer.
  bool Remove(Leaf* leaf, int rank, Change& change);

  // Makes an empty layer refuse all later use. The caller holds the lock of the leaf that leads
  // here, and then takes the layer out of it.
  bool CloseIfEmpty(Change& change);

  const Node* root() const { return root_.Load(); }

 private:
  Sighting Descend(Slice slice) const {
    for (;;) {
      Node* node = root_.Load();
      if (node == nullptr) return {};
      Version::Seen seen = node->version.Stable();
      bool sound = root_.Load() == node;
      while (sound && !node->is_leaf) {
        Node* child = static_cast<const Interior*>(node)->ChildFor(slice);
        child->Prefetch();
        const Version::Seen child_seen = child->version.Stable();
        sound = node->version.Unchanged(seen) && !Version::IsDeleted(seen);
        node = child;
        seen = child_seen;
      }
      if (sound) return {static_cast<Leaf*>(node), seen};
    }
  }

  void AddSibling(Node* left, Interior::Branch right);
  void DropIfEmpty(Leaf* leaf, Change& change);
  void ShortenRoot(Change& change);

  Shared<Node*> root_;
};

}  // namespace flit::masstree
