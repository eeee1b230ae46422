// Function: a move-only std::function.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

namespace flit {

namespace internal {
// True of Task and PendingCall, which a Function that returns void would silently cancel.
template <typename Returned>
inline constexpr bool kCancelsWhenDropped = false;
template <typename Returned, typename Result>
concept CancelledAs = std::is_void_v<Result> && kCancelsWhenDropped<Returned>;

template <typename Callable>
inline constexpr bool kMayBeNull = std::is_pointer_v<Callable>;
template <typename Signature>
inline constexpr bool kMayBeNull<std::function<Signature>> = true;
}  // namespace internal

template <typename Signature>
class Function;

// A callable of up to kInlineBytes is stored without allocating. A Function made from a null
// pointer or an empty std::function is empty.
template <typename Result, typename... Args>
class Function<Result(Args...)> {
 public:
  static constexpr size_t kInlineBytes = 48;

  Function() : storage_{} {}
  Function(std::nullptr_t) : storage_{} {}

  template <typename F>
    requires(!std::same_as<std::decay_t<F>, Function> &&
             std::is_invocable_r_v<Result, std::decay_t<F>&, Args...> &&
             !internal::CancelledAs<std::invoke_result_t<std::decay_t<F>&, Args...>, Result>)
  Function(F&& callable) : storage_{} {
    using Callable = std::decay_t<F>;
    if constexpr (internal::kMayBeNull<std::remove_cvref_t<F>>) {
      if (callable == nullptr) return;
    }
    if constexpr (sizeof(Callable) <= kInlineBytes && alignof(Callable) <= alignof(void*) &&
                  std::is_nothrow_move_constructible_v<Callable>) {
      Store<Callable>(std::forward<F>(callable));
    } else {
      Store<Boxed<Callable>>(new Callable(std::forward<F>(callable)));
    }
  }

  [[gnu::always_inline]] Function(Function&& other) noexcept { Take(other); }
  Function& operator=(Function&& other) noexcept {
    if (this != &other) {
      Reset();
      Take(other);
    }
    return *this;
  }
  ~Function() { Reset(); }

  explicit operator bool() const { return invoke_ != nullptr; }

  // The function must not be empty.
  Result operator()(Args... args) { return invoke_(storage_, std::forward<Args>(args)...); }

 private:
  template <typename Callable>
  struct Boxed {
    explicit Boxed(Callable* owned) : callable(owned) {}
    Boxed(Boxed&& other) noexcept : callable(std::exchange(other.callable, nullptr)) {}
    ~Boxed() { delete callable; }
    decltype(auto) operator()(Args&&... args) { return (*callable)(std::forward<Args>(args)...); }

    Callable* callable;
  };

  template <typename Callable, typename Source>
  void Store(Source&& source) {
    new (storage_) Callable(std::forward<Source>(source));
    invoke_ = [](void* stored, Args&&... args) -> Result {
      return static_cast<Result>((*static_cast<Callable*>(stored))(std::forward<Args>(args)...));
    };
    if constexpr (!std::is_trivially_copyable_v<Callable>) {
      relocate_ = [](void* from, void* to) {
        auto* callable = static_cast<Callable*>(from);
        if (to != nullptr) new (to) Callable(std::move(*callable));
        callable->~Callable();
      };
    }
  }

  [[gnu::always_inline]] void Take(Function& other) {
    const auto invoke = other.invoke_;
    const auto relocate = other.relocate_;
    other.invoke_ = nullptr;
    other.relocate_ = nullptr;
    invoke_ = invoke;
    relocate_ = relocate;
    std::memcpy(storage_, other.storage_, kInlineBytes);
    if (relocate != nullptr) relocate(other.storage_, storage_);
  }

  void Reset() {
    invoke_ = nullptr;
    if (relocate_ != nullptr) std::exchange(relocate_, nullptr)(storage_, nullptr);
  }

  alignas(void*) std::byte storage_[kInlineBytes];
  Result (*invoke_)(void*, Args&&...) = nullptr;
  // Moves the callable to `to`, if not null, and destroys it. Null where copying bytes does both.
  void (*relocate_)(void* from, void* to) = nullptr;
};

}  // namespace flit
