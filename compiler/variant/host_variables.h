#pragma once

#include "compiler/variant/request.h"

/// Sizes that change from launch to launch, such as the extent of `i in k+1:n` in a loop over `k`.
/// No guard can speak of them, so a question about one is put in terms of its range.
namespace ndk::middle {

bool usesHostVariable(ir::Expr expr);

/// Bounds on `size` that hold at every launch.
VariableRange rangeOverLaunches(const VariableRanges& ranges, ir::Expr size);

/// A condition without such variables that implies `condition` at every launch; at worst, false.
ir::Expr atEveryLaunch(const VariableRanges& ranges, ir::Expr condition);

/// `expr`, with each variable in the middle of its range.
ir::Expr atTypicalLaunch(const VariableRanges& ranges, ir::Expr expr);

}  // namespace ndk::middle
