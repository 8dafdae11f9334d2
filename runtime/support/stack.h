#pragma once

#include <cstddef>
#include <functional>

namespace ndk::rt {

/// A stack of its own for work that the calling thread's may be too small for. It is address space
/// only: a page takes memory once it is touched.
class Stack {
 public:
  explicit Stack(std::size_t bytes);
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack();

  /// Runs `work` in this thread. What it throws reaches the caller. If there was no address space
  /// for the stack, the thread's own serves.
  void run(const std::function<void()>& work);

 private:
  std::size_t bytes_;
  void* memory_;
};

/// How much of the thread's own stack is left; 0 if the caller runs on another, as a fibre does.
std::size_t stackLeft();

}  // namespace ndk::rt
