#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runtime/cuda/driver.h"
#include "runtime/device/backend.h"

namespace ndk::rt::cuda {

/// The code that is loaded on one GPU, whose context must be current. Equal code is loaded once.
class Modules {
 public:
  /// Unloading waits for the whole GPU, so it is put off until this many modules are out of use.
  static constexpr std::size_t kMostUnused = 128;

  Modules(const Driver& driver, const DeviceInfo& device) : driver_(driver), device_(device) {}

  /// The module stays for as long as someone holds the result, or for ever once it is in a graph.
  std::shared_ptr<const LoadedCode> load(const std::string& code,
                                         std::span<const std::string> names);
  /// The calling thread must not be capturing.
  void unloadUnused();

 private:
  struct Module : LoadedCode {
    Handle handle = nullptr;
  };

  Handle loadText(const std::string& code) const;

  const Driver& driver_;
  const DeviceInfo& device_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Module>> byCode_;
  std::vector<Handle> spare_;  ///< Loaded, but never given out.
};

}  // namespace ndk::rt::cuda
