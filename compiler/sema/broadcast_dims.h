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

/// The broadcast dims of a callee's inputs. Only its body tells them, so this may check that.
std::vector<BroadcastDim> broadcastDimsOf(Unit& unit, const syntax::Kernel& kernel,
                                          const Interface& interface);

}  // namespace ndk::sema
