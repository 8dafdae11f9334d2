#pragma once

#include <cstddef>
#include <cstdint>

namespace ndk::rt::cpu {

/// The stack of a thread that runs tasks, on which their tiles and local arrays lie.
constexpr std::size_t kStackBytes = 16 << 20;

/// NDK_NUM_THREADS, or else as many threads as this process's affinity and CPU quota let run.
/// Throws `DeviceError` if the variable is not a positive number.
int threadCount();

using TaskFunction = void (*)(const void* context, std::int64_t begin, std::int64_t end);

/// Runs pieces of `[0, count)` on this thread and the pool's, which start at the first need, and
/// again in a forked child. If the pool is busy, this thread does it all. The first exception that
/// a piece throws is thrown here, once the others have stopped.
void runTasks(std::int64_t count, TaskFunction function, const void* context);

template <class Work>
void runTasks(std::int64_t count, const Work& work) {
  const TaskFunction function = [](const void* context, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Work*>(context))(begin, end);
  };
  runTasks(count, function, &work);
}

}  // namespace ndk::rt::cpu
