#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// The guards that keep NaN out of a gathered sum would keep it from being tiled as a product. So
/// it is made without them, and again with them only for an element that comes out as NaN.
///
///     nest i, k                                 nest i, k: plain(i, k) = sum of g(i, j) * b(k, j)
///       da(i, k) += sum of                      nest i, k
///         g(i, j) == 0 ? 0 : g(i, j) * b(k, j)    da(i, k) += isnan(plain(i, k)) ? ... : plain(i,
///         k)
void tryPlainProducts(Draft& draft);

}  // namespace ndk::derivative
