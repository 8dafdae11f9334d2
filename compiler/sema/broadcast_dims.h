#pragma once

#include "compiler/sema/context.h"
#include "compiler/sema/interface.h"

namespace ndk::sema {

/// A `:` dim of an input that broadcasts along an axis.
struct BroadcastDim {
  std::size_t input = 0;
  std::size_t dim = 0;  ///< Counted after any leading ones.
  const Node* extent = nullptr;
};

/// Those of a callee. Only its own body tells which they are, so this may check it.
std::vector<BroadcastDim> broadcastDimsOf(Unit& unit, const syntax::Kernel& kernel,
                                          const Interface& interface);

}  // namespace ndk::sema
