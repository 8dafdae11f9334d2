#pragma once

#include <string>

#include "compiler/ir/traverse.h"

namespace ndk::middle {

/// About how many instructions one pass through `block` takes, leaving out index arithmetic.
int operationsIn(const ir::Block& block);

constexpr int kCallOperations = 16;

}  // namespace ndk::middle
