#pragma once

#include <string>

#include "compiler/variant/remark.h"

namespace ndk::driver {

/// The sentence that `explain` shows.
std::string inWords(const middle::Remark& remark, std::string_view access);

/// The edit that would help, if `remark` tells of a plan that is bound to be slow; or else null.
const char* adviceOn(const middle::Remark& remark);

}  // namespace ndk::driver
