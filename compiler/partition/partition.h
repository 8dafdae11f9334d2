#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A kernel with no parallel axis, on its way to being a sequence of parts with the host's loops
/// and branches around them. Its sites have their facts in the workspace.
struct Partition {
  ir::Kernel kernel;
  ir::ExprSet hostVariables;  ///< Those that the host keeps, outside every part.

  ir::Array& operator[](ir::ArrayId id) { return kernel.arrays[static_cast<std::size_t>(id)]; }

  ir::SiteId addSite(Workspace& work, ir::Site site, safety::SiteFacts facts = {});
  /// A new site of which nothing is known, at the same place in the source as `place`, if any.
  ir::SiteId siteAt(Workspace& work, ir::SiteId place);
  /// A nest whose items are independent, but for accumulating into `totals`.
  ir::Stmt makeNest(Workspace& work, const std::vector<Dimension>& axes, ir::Block item,
                    ir::SiteId place, const std::set<ir::ArrayId>& totals = {});
  /// A copy of `code` with variables and sites of its own, and with `replacements` made.
  ir::Block copyOf(Workspace& work, const ir::Block& code, ir::ExprMap replacements = {});
  /// Gives each statement of `code` a site of its own, with the same facts.
  void renewSites(Workspace& work, ir::Block& code);
  ir::ArrayId addArray(Workspace& work, ir::Array array);
  /// Adds a local array, which still needs an `Allocate`.
  ir::ArrayId addLocal(Workspace& work, std::string name, ir::Type type,
                       std::vector<ir::Expr> shape);
  /// Adds a working buffer.
  ir::ArrayId addBuffer(Workspace& work, std::string name, ir::Type type,
                        std::vector<ir::Expr> shape);
  /// Adds an array of `type` with the shape, the modes and the first contents of `array`, which no
  /// longer gets those contents. It is a local if that is, and otherwise a buffer.
  ir::ArrayId addStandIn(Workspace& work, ir::ArrayId array, ir::Type type);
  /// An element that is in range, with a site of its own, which has no place in the source.
  ir::Element element(Workspace& work, ir::ArrayId array, std::vector<ir::Expr> indices = {});
  /// Sets each element of `to` to that of `from`, or to 0 if that is `None`. The code is one nest,
  /// unless the arrays have no dims.
  ir::Block copyCode(Workspace& work, ir::ArrayId to, ir::ArrayId from);
};

ir::Stmt makeScalarPart(ir::Block code);
ir::Stmt makeNestPart(ir::Stmt nest);
/// The last statement of such a part is its nest, after loads of the variables that it uses.
inline bool isNestPart(const ir::Stmt& stmt) {
  return stmt.kind == ir::StmtKind::Part && stmt.loopKind == ir::LoopKind::Parallel;
}
inline bool isScalarPart(const ir::Stmt& stmt) {
  return stmt.kind == ir::StmtKind::Part && !isNestPart(stmt) && !stmt.isTimeLoop;
}

/// Visits `block` and each block in it that the host runs, the inner ones first.
void forEachHostBlock(ir::Block& block, const std::function<void(ir::Block&)>& visit);

/// The loops of `nest` that become the axes of its stage.
std::vector<const ir::Stmt*> launchAxesOf(const Workspace& work, const ir::Kernel& kernel,
                                          const ir::Stmt& nest);

/// Visits those of `part`, if it is a nest.
void forEachLaunchAxis(const Workspace& work, const ir::Kernel& kernel, ir::Stmt& part,
                       const std::function<void(ir::Stmt&)>& visit);

/// True of a loop whose iterations are known to be independent.
bool isOverItems(const Workspace& work, const ir::Stmt& stmt);

/// The arrays that one of the two writes and the other uses.
std::set<ir::ArrayId> arraysBetween(const ir::Stmt& a, const ir::Stmt& b);

/// True if `stmt`, or one inside it, has a check that is made as it runs.
bool mayFail(const Workspace& work, const ir::Stmt& stmt);

/// True if `stmt`, or one inside it, names `array`.
bool touches(const ir::Stmt& stmt, ir::ArrayId array);

}  // namespace ndk::middle
