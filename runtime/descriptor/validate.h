#pragma once

#include "runtime/descriptor/descriptor.h"

namespace ndk::rt {

/// Whether every index is in range, and every size shallow enough to evaluate. Nothing is known of
/// the code.
bool isWellFormed(const Signature& signature);
bool isWellFormed(const Variant& variant, const Signature& signature);

}  // namespace ndk::rt
