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
    if (!linked()) return;
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = nullptr;
  }

 private:
  template <typename>
  friend class IntrusiveList;

  ListNode* previous_ = nullptr;
  ListNode* next_ = nullptr;
};

template <typename T>
class IntrusiveList {
 public:
  IntrusiveList() { head_.previous_ = head_.next_ = &head_; }

  bool empty() const { return head_.next_ == &head_; }
  T* front() const { return Item(head_.next_); }
  T* back() const { return Item(head_.previous_); }
  T* After(const ListNode& node) const { return Item(node.next_); }
  T* Before(const ListNode& node) const { return Item(node.previous_); }

  void PushBack(T& item) { InsertAfter(*head_.previous_, item); }
  void PushFront(T& item) { InsertAfter(head_, item); }

  T* PopFront() {
    T* item = front();
    if (item != nullptr) item->Unlink();
    return item;
  }

 private:
  T* Item(ListNode* node) const { return node == &head_ ? nullptr : static_cast<T*>(node); }

  static void InsertAfter(ListNode& position, ListNode& node) {
    assert(!node.linked());
    node.previous_ = &position;
    node.next_ = position.next_;
    position.next_->previous_ = &node;
    position.next_ = &node;
  }

  ListNode head_;
};

}  // namespace flit::internal
