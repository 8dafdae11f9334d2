#pragma once

#include <cstdint>


/// The thresholds of the heuristics that both targets share.
namespace ndk::middle {



}  // namespace ndk::middle
