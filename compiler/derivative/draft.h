#pragma once

#include <map>
#include <set>
#include <string>

#include "compiler/derivative/request.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/traverse.h"

namespace ndk::derivative {

/// Thrown at what cannot be differentiated.
struct Refusal {
  SourceRange range;
  std::string message;
  std::string hint;
};

/// A write that, for all the analysis knows, races with another item's.
struct Racer {
  bool isStore = false;
  bool isConstant = false;  ///< Its tangent is 0.
};

/// A derivative in the making. Until its last pass, copies of a statement may share their site,
/// their variables and their local arrays, as long as each use follows its own declaration. So
/// code that compares or moves expressions across copies needs `renameVariables` first.
struct Draft {
  ir::Kernel kernel;
  const rt::Signature& signature;
  const Request& request;
  bool isLastDerivative = true;  ///< No derivative will be taken of this one.
  SourceRange range;             ///< Of the kernel's signature.

  /// A linear value is a tangent, or after transposition an adjoint. Every other is *primal*.
  ir::ExprSet linearVariables;
  std::set<ir::ArrayId> linearArrays;
  /// Where the original's inputs and outputs are now, in the order of the request.
  std::vector<ir::ArrayId> inputs, outputs;
  /// Their tangents, in the type that they are computed in.
  std::vector<ir::ArrayId> inputTangents, outputTangents;

  std::set<ir::SiteId> contending;  ///< Accumulations that several items may make to one element.
  std::map<ir::SiteId, Racer> racing;
  /// Variables that a forward sweep learns later than the linear code that uses them stands.
  ir::ExprSet hindsight;
  /// From the `Allocate`s that the transposition has come to, of those that have operands.
  std::map<ir::ArrayId, std::vector<ir::Expr>> usedExtents;
  std::set<ir::SiteId> segmented;  ///< The loops that `inSegments` has made.

  ir::Context& context() const { return *kernel.context; }
  ir::Array& operator[](ir::ArrayId id) { return kernel.arrays[static_cast<std::size_t>(id)]; }
  ir::Site& operator[](ir::SiteId id) { return kernel.sites[static_cast<std::size_t>(id)]; }

  ir::Expr integer(std::int64_t value) const { return context().integer(value); }
  ir::Expr newIndex(std::string name) const;
  /// Adds a `Let` to `out`, and gives its variable.
  ir::Expr define(const std::string& name, ir::Expr value, ir::Block& out) const;
  ir::Expr defineMutable(const std::string& name, ir::Expr value, ir::Block& out) const;
  /// `value`, with the primal variables that may change read by statements added to `out`.
  ir::Expr freeze(ir::Expr value, ir::Block& out) const;
  /// Gives each declaration in `block` a variable of its own.
  void renameVariables(ir::Block& block);
  ir::Expr load(ir::Element element, ir::Block& out);

  /// A local array, which still needs an `Allocate`.
  ir::ArrayId addLocal(std::string name, ir::Type type, std::vector<ir::Expr> shape);
  /// A site at the same place in the source as `place`, if any, that says nothing else.
  ir::SiteId siteAt(ir::SiteId place);
  ir::SiteId copyOf(ir::SiteId site);
  ir::Element element(ir::ArrayId array, std::vector<ir::Expr> indices, ir::SiteId place);
  ir::Stmt makeLoop(ir::Expr index, ir::Expr begin, ir::Expr end, ir::Block body, ir::SiteId place);
  /// Makes a nest of `loops`, which have no bodies yet; with none, it gives `item` itself.
  ir::Block makeNest(ir::Block loops, ir::Block item);
  /// Puts the kernel's body in a loop for `axis`, as an axis of `nest`, and gives the loop's site.
  ir::SiteId wrapBodyIn(const ir::Axis& axis, int nest);
  /// A nest over `shape`, whose item `write` makes for the indices.
  ir::Block forEachElement(std::vector<ir::Expr> shape, ir::SiteId place,
                           const std::function<void(std::vector<ir::Expr>, ir::Block&)>& write);
  ir::Block fill(ir::ArrayId array, ir::Expr value);
  ir::Block copyArray(ir::ArrayId to, ir::ArrayId from);

  /// True of a statement that declares or changes a linear value.
  bool isLinear(const ir::Stmt& stmt) const;
  bool holdsLinear(const ir::Stmt& stmt) const;
  bool isRacingConstant(const ir::Stmt& stmt) const {
    return racing.contains(stmt.site) && racing.at(stmt.site).isConstant;
  }
  bool isNest(const ir::Stmt& stmt) const { return kernel.nestOf(stmt) != 0; }
  SourceRange rangeOf(const ir::Stmt& stmt) const;
};

inline bool hasDerivative(ir::Type type) { return isFloat(type) || isComplex(type); }
inline ir::Element elementOf(const ir::Stmt& access) {
  return {access.array, access.indices, access.site};
}
/// In the body, and in what the arrays and sites hold.
void substituteEverywhere(ir::Kernel& kernel, const ir::ExprMap& values);
ir::Expr isInside(ir::Expr index, ir::Expr extent);
/// The iterations of a `For`, which may come out negative if its step is 1 or -1.
ir::Expr tripsOf(const ir::Stmt& loop);
/// The body of the last axis of a nest, or that of any other statement.
ir::Block& itemOf(const ir::Kernel& kernel, ir::Stmt& stmt);

}  // namespace ndk::derivative
