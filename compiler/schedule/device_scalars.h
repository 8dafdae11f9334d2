#pragma once

#include "compiler/schedule/schedule.h"

/// Integer inputs that lie on the GPU, such as a count that another kernel left there. The host
/// would have to wait to read one, so no check or grid may depend on it unless a shape or an axis
/// does. `NDK_TUNE=device_scalars=1` treats every call as if its scalars lay there.
namespace ndk::schedule {

/// Guards where each scalar lies, and leaves to the kernel what the host could settle only by
/// fetching one. `facts` are those of `request`.
void avoidFetches(Request& request, safety::Facts& facts);

/// True if the host should not evaluate `expr`.
bool needsFetch(const Request& request, ir::Expr expr);

}  // namespace ndk::schedule
