#pragma once

#include <string>

namespace ndk {

/// Where memory lies and kernels run: the host, or one GPU.
class Device {
 public:
  /// The host.
  constexpr Device() = default;
  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) {
    Device device;
    device.cuda_ = 1;
    device.index_ = index;
    return device;
  }
  /// The current GPU if there is a usable one, else the host.
  static Device best();

  constexpr bool is_cuda() const { return cuda_ != 0; }
  constexpr int index() const { return index_; }
  /// Such as "cpu" or "cuda:0".
  std::string name() const;

  friend constexpr bool operator==(Device a, Device b) {
    return a.cuda_ == b.cuda_ && a.index_ == b.index_;
  }
  friend constexpr bool operator!=(Device a, Device b) { return !(a == b); }

 private:
  int cuda_ = 0;
  int index_ = 0;
};

/// A `cudaStream_t` or `CUstream`. Null is the legacy default stream. The host ignores it.
using Stream = void*;

/// Waits for every GPU that has been used, then throws the `BoundsError` of a deferred call, if
/// one failed.
void synchronize();

}  // namespace ndk
