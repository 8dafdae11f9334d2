#pragma once

#include <functional>

#include "ndk/device.h"

namespace ndk::cli {

/// The median time of `work`, which may only queue itself on a GPU's default stream. It takes a
/// third of a second, or four runs if that is longer.
double secondsFor(Device device, const std::function<void()>& work);

/// The bytes a second, read and written, of a copy that is too large for the device's caches.
double copyRate(Device device);

}  // namespace ndk::cli
