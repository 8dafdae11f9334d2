#include "compiler/ir/kernel.h"

#include "compiler/ir/traverse.h"

namespace ndk::ir {

const Attributes& Kernel::attributesAt(SiteId site) const {
  const int callee = site == SiteId::None ? -1 : (*this)[site].callee;
  return callee < 0 ? attributes : callees[static_cast<std::size_t>(callee)];
}

Modes Kernel::modesOf(const Stmt& access) const {
  const bool hasOwn = access.site != SiteId::None && (*this)[access.site].modes;
  const Array& array = (*this)[access.array];
  Modes modes = hasOwn ? *(*this)[access.site].modes : Modes{array.boundary, array.outside};
  // A pass may have widened the array.
  if (modes.outside) modes.outside = convert(modes.outside, array.type);
  for (Boundary& mode : modes.boundary) {
    if (access.isWrite() && mode != Boundary::Wrap) mode = Boundary::None;
  }
  return modes;
}

int Kernel::nestOf(const Stmt& stmt) const {
  return stmt.kind == StmtKind::For && stmt.site != SiteId::None ? (*this)[stmt.site].nest : 0;
}

bool Kernel::hasNestIn(const Stmt& stmt) const {
  return anyStmt(stmt, [&](const Stmt& inner) { return nestOf(inner) != 0; });
}

std::vector<const Stmt*> Kernel::axesFrom(const Stmt& first) const {
  std::vector<const Stmt*> axes{&first};
  while (nestOf(first) != 0 && !axes.back()->body.empty() &&
         nestOf(axes.back()->body.back()) == nestOf(first)) {
    axes.push_back(&axes.back()->body.back());
  }
  return axes;
}

}  // namespace ndk::ir
