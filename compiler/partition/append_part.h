#pragma once

#include <functional>
#include <vector>

#include "runtime/descriptor/descriptor.h"

namespace ndk::middle {

/// Adds the sizes and the functions of `part` to `whole`, and gives its steps, renumbered to match.
/// `slotOf` gives the number in `whole` of each temporary that they use.
std::vector<rt::Step> appendPart(rt::Variant& whole, rt::Variant part,
                                 const std::function<int(int)>& slotOf);

}  // namespace ndk::middle
