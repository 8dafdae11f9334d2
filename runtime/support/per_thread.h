#pragma once

#include <utility>

namespace ndk::rt {

/// This thread's own `T`. Unlike a `thread_local T`, it can still be used by the destructors that
/// run after it has been freed, which get a new one.
template <class T>
T& perThread() {
  static thread_local T* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    struct Owner {
      ~Owner() { delete std::exchange(object, nullptr); }
    };
    static thread_local const Owner owner;
    object = new T();
  }
  return *object;
}

}  // namespace ndk::rt
