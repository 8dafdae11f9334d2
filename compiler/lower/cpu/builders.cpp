#include "compiler/lower/cpu/builders.h"

#include <utility>

namespace ndk::middle {

using namespace ir;

Stmt loopOver(const Span& span, int vectors, Block body) {
  Stmt loop =
      makeFor(span.index, span.begin, span.end, span.index.context().integer(1), std::move(body));
  loop.loopKind = vectors > 0 ? LoopKind::Vector : LoopKind::Serial;
  loop.unroll = vectors;
  return loop;
}

ArrayId allocateLocal(Workspace& work, Block& out, std::string name, Type type,
                      const std::vector<int>& shape) {
  std::vector<Expr> extents;
  for (const int extent : shape) extents.push_back(work.integer(extent));
  const ArrayId array = work.addArray(std::move(name), type, Space::Local, std::move(extents));
  out.push_back(makeAllocate(array));
  out.back().isZeroed = false;
  return array;
}

}  // namespace ndk::middle
