#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Makes a lowered kernel run for each index of a new dim, as `Mode::Batch` describes. Throws
/// `ArgumentError` if one of the inputs is a scalar that must be the same throughout a call.
///
///     axis i                    axis batch, i
///     y(i) = a * x(i)           y(batch, i) = a(batch) * x(i)
void addBatchAxis(Draft& draft, const rt::Signature& original);

}  // namespace ndk::derivative
