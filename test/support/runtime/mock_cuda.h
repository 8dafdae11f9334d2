#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/descriptor/descriptor.h"

/// The state of a stand-in for the CUDA driver, with two GPUs whose memory is the host's. It runs
/// what a stream has queued only when someone waits for it, so a missing wait shows as a wrong
/// value.
namespace ndk::test {

struct MockCuda {
  using Work = std::vector<std::function<void()>>;

  struct Stream {
    unsigned long long id = 0;
    bool capturing = false;
    std::uint64_t captures = 0;
    Work queued;
    Work captured;
  };

  struct Allocation {
    std::size_t bytes = 0;
    int device = 0;
    bool isInGraph = false;  ///< A step of a graph allocates it.
  };

  // What a test sets.
  int version = 13000;
  int architectures[2] = {90, 90};
  bool hasPools = true;
  bool dropsLaunches = false;
  unsigned residentBlocks = 4;    ///< The most that a cooperative launch takes; it claims 8.
  std::size_t residentWords = 0;  ///< The arguments of such a launch.
  std::size_t largestAllocation = 1 << 30;
  std::map<std::string, int, std::less<>> failNext;  ///< A status, by symbol.
  /// The code of each function, by the text of its module and its name.
  std::map<std::pair<std::string, std::string>, rt::HostFunction> functions;

  // What it observes.
  int launches = 0;
  int waits = 0;
  int modules = 0;  ///< That are loaded.
  int allocations = 0;
  int lastLaunchDevice = -1;
  std::vector<std::string> violations;  ///< Of the driver's rules.
  std::map<const char*, Allocation> live;

  std::recursive_mutex mutex;
  std::deque<Stream> streams = std::deque<Stream>(1);  ///< The first is the default one.

  /// As a reset of both contexts does, this unloads all code and frees all pinned memory.
  std::function<void()> reset;

  Stream* newStream() {
    const std::lock_guard lock(mutex);
    return &streams.emplace_back(Stream{streams.size()});
  }
};

}  // namespace ndk::test
