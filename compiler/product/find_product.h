#pragma once

#include "compiler/product/product.h"

namespace ndk::middle {

/// Reads the items of `stage` as a product, however its loops, branches and terms are spelled.
/// Loops whose iterations are independent become axes of it.
std::optional<Product> findProduct(Workspace& work, const Stage& stage);

/// The same where the last axis, which stands for a loop, is to be the only one of the columns. No
/// factor may need one of `carried`, or read one of `written`.
std::optional<Product> findProductOfRows(Workspace& work, const Stage& stage, ir::ExprSet carried,
                                         const std::set<ir::ArrayId>& written);

}  // namespace ndk::middle
