#pragma once

#include "compiler/variant/request.h"

/// Integer inputs that lie on the GPU, such as a count that another kernel left there. The host
/// would have to wait to read one, so no check or grid may depend on it unless a shape or an axis
/// does. `NDK_TUNE=device_scalars=1` treats every call as if its scalars lay there.
namespace ndk::middle {

/// True if the host should not evaluate `expr`.
bool needsFetch(const Request& request, ir::Expr expr);
bool knowsWhereScalarsLie(const Request& request);

}  // namespace ndk::middle
