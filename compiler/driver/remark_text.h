#pragma once

#include <string>

#include "compiler/variant/remark.h"

namespace ndk::driver {

/// The sentence that `explain` shows.
std::string inWords(const middle::Remark& remark);

}  // namespace ndk::driver
