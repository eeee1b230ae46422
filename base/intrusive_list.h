// A doubly linked list that neither owns nor allocates. Accessors give null past either end.
#pragma once

#include <cassert>

namespace flit::internal {

// Derive from this to be in one IntrusiveList at a time.
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;

  bool linked() const { return next_ != nullptr; }

  // Leaves whichever list holds this node, if any.
  void Unlink() {
    if (linked()) Leave();
  }
  // The same for a node that is known to be in a list.
  void Leave() {
    ListNode* const previous = previous_;
    ListNode* const next = next_;
    previous->next_ = next;
    next->previous_ = previous;
    next_ = nullptr;
  }

 private:
  template <typename>
  friend class IntrusiveList;

  ListNode* previous_;  // Meaningful only while the node is linked.
  ListNode* next_ = nullptr;
};

template <typename T>
class IntrusiveList {
 public:
  IntrusiveList() { head_.previous_ = head_.next_ = &head_; }

  bool empty() const { return head_.next_ == &head_; }
  T* front() const { return Item(head_.next_); }
  T& First() const { return *static_cast<T*>(head_.next_); }  // The list must not be empty.
  T* back() const { return Item(head_.previous_); }
  T* After(const ListNode& node) const { return Item(node.next_); }
  T* Before(const ListNode& node) const { return Item(node.previous_); }

  void PushBack(T& item) { Insert(*head_.previous_, item, head_); }
  void PushFront(T& item) { Insert(head_, item, *head_.next_); }

  T* PopFront() {
    T* item = front();
    if (item != nullptr) item->Leave();
    return item;
  }

 private:
  T* Item(ListNode* node) const { return node == &head_ ? nullptr : static_cast<T*>(node); }

  static void Insert(ListNode& previous, ListNode& node, ListNode& next) {
    assert(!node.linked());
    node.previous_ = &previous;
    node.next_ = &next;
    next.previous_ = previous.next_ = &node;
  }

  ListNode head_;
};

}  // namespace flit::internal
