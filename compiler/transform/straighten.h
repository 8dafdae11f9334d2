#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes code without loops of the item of a kernel's nest, where its loops are few and of constant
/// length, and its locals small. Accumulations become loads and stores, except those in `kept`.
/// Several accesses may then share a site. Gives false if a loop is left.
///
///     allocate s                 x.1 = x(i - 1)
///     for k in -1:1              x.2 = x(i)
///       s() += x(i + k)          y(i) = 0 + x.1 + x.2
///     y(i) = s()
bool straighten(Workspace& work, const ir::Kernel& kernel, ir::Block& item,
                const std::set<ir::ArrayId>& kept = {});

/// The part of that which makes loads and stores of accumulations.
void expandAccumulations(Workspace& work, const ir::Kernel& kernel, ir::Block& code,
                         const std::set<ir::ArrayId>& kept = {});

}  // namespace ndk::middle
