#pragma once

#include <functional>
#include <optional>

namespace ndk::driver {

/// Runs `work` in this thread, on a stack that holds the deepest source that the language allows,
/// however small the thread's own is. What it throws reaches the caller.
void runOnLargeStack(const std::function<void()>& work);

template <class Work>
auto onLargeStack(const Work& work) {
  std::optional<decltype(work())> result;
  runOnLargeStack([&] { result.emplace(work()); });
  return std::move(*result);
}

}  // namespace ndk::driver
