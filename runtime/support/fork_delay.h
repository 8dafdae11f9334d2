#pragma once

#include <atomic>

namespace ndk::rt {

/// Makes a `fork` in any other thread wait for as long as this lives, so that the child inherits no
/// lock that is held and nothing that is half made. It goes before the locks that it protects. Any
/// number may live at once, in one thread or in several.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// What `make()` gave at the first call from this place. It is never destroyed. A plain `static`
/// would hang a child that was forked while another thread initialised it.
template <class Make>
const auto& madeOnce(Make make) {
  using Made = decltype(make());
  static std::atomic<const Made*> made = nullptr;
  if (made.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
    const ForkDelay delay;
    static const Made* const once = new Made(make());
    made = once;
  }
  return *made.load(std::memory_order_acquire);
}

}  // namespace ndk::rt
