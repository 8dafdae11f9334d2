#include "compiler/derivative/elements.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/algebra.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// Beyond this many writes to an array, comparing each with each takes too long.
constexpr std::size_t kMostComparedWrites = 256;

void collect(std::span<const Stmt> code, ArrayId array, Path& path, std::vector<Path>& paths) {
  for (const Stmt& stmt : code) {
    path.access = &stmt;
    if (stmt.isAccess() && stmt.array == array) paths.push_back(path);
    for (const bool isOtherwise : {false, true}) {
      path.around.push_back(&stmt);
      path.isOtherwise.push_back(isOtherwise);
      collect(isOtherwise ? stmt.otherwise : stmt.body, array, path, paths);
      path.around.pop_back();
      path.isOtherwise.pop_back();
    }
  }
}

bool hasMode(const Draft& draft, const Stmt& access, std::size_t dim) {
  const std::optional<Modes>& modes = draft.kernel[access.site].modes;
  return modes && (*modes)[dim] != Boundary::None;
}

/// `isEarlier` says that `a` comes before `b` in the text.
bool mayPrecede(const Draft& draft, const Path& a, const Path& b, bool isEarlier) {
  std::vector<const Stmt*> loops;
  bool areExclusive = false;
  for (std::size_t k = 0; k < std::min(a.around.size(), b.around.size()); ++k) {
    areExclusive = a.around[k] == b.around[k] && a.isOtherwise[k] != b.isOtherwise[k];
    if (a.around[k] != b.around[k] || areExclusive) break;
    if (a.around[k]->isLoop()) loops.push_back(a.around[k]);
  }
  Algebra algebra(draft.context());
  bool areApartInIteration = false;
  for (std::size_t dim = 0; dim < a.access->indices.size(); ++dim) {
    const Expr x = a.access->indices[dim], y = b.access->indices[dim];
    if (hasMode(draft, *a.access, dim) || hasMode(draft, *b.access, dim) ||
        algebra.distance(x, y).value_or(0) == 0)
      continue;
    if (x.isLaunchInvariant()) return false;
    areApartInIteration = true;
  }
  if (toldBy(commonIndices(draft, {a, b}), loops).size() < loops.size()) return true;
  return isEarlier && !areExclusive && !areApartInIteration;
}

const Block* blockAllocating(const Block& block, ArrayId array) {
  for (const Stmt& stmt : block) {
    if (stmt.kind == StmtKind::Allocate && stmt.array == array) return &block;
    for (const Block* inner : {&stmt.body, &stmt.otherwise}) {
      if (const Block* found = blockAllocating(*inner, array)) return found;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<const Stmt*> Path::loops() const {
  std::vector<const Stmt*> loops = around;
  std::erase_if(loops, [](const Stmt* stmt) { return !stmt->isLoop(); });
  return loops;
}

std::vector<Path> pathsTo(std::span<const Stmt> code, ArrayId array) {
  std::vector<Path> paths;
  Path path;
  collect(code, array, path, paths);
  return paths;
}

std::vector<Expr> commonIndices(const Draft& draft, const std::vector<Path>& paths) {
  std::vector<Expr> common = paths.at(0).access->indices;
  for (const Path& path : paths) {
    for (std::size_t dim = 0; dim < common.size(); ++dim) {
      const Expr index = path.access->indices[dim];
      if (index != common[dim] || index.isMutable() || hasMode(draft, *path.access, dim))
        common[dim] = {};
    }
  }
  return common;
}

ExprSet toldBy(const std::vector<Expr>& indices, std::span<const Stmt* const> loops) {
  if (loops.empty()) return {};
  ExprSet unknown = changingIn(*loops[0]), told;
  const auto tells = [&](Expr index, Expr variable) {
    const auto isOtherUnknown = [&](Expr node) {
      return node != variable && unknown.contains(node);
    };
    if (!index || !mentions(index, variable) || anyNode(index, isOtherUnknown)) return false;
    const Expr stride = Algebra(index.context()).strideOf(index, variable);
    return stride && stride.integer().value_or(0) != 0;
  };
  for (std::size_t before = 1; std::exchange(before, told.size()) != told.size();) {
    for (const Stmt* loop : loops) {
      if (loop->kind != StmtKind::For) continue;
      const Expr variable = loop->results[0];
      if (std::ranges::none_of(indices, [&](Expr index) { return tells(index, variable); }))
        continue;
      told.insert(variable);
      unknown.erase(variable);
    }
  }
  return told;
}

bool areIterationsApart(const Draft& draft, const Stmt& loop, ArrayId array) {
  const std::vector<Path> paths = pathsTo(loop.body, array);
  return paths.empty() || !toldBy(commonIndices(draft, paths), std::array{&loop}).empty();
}

bool areAdditionsApart(const Draft& draft, const Stmt& loop, ArrayId array) {
  std::vector<Path> additions, others;
  for (const Path& path : pathsTo(loop.body, array))
    (path.access->kind == StmtKind::Accumulate ? additions : others).push_back(path);
  if (additions.empty() || others.empty()) return true;
  const std::vector<Expr> a = commonIndices(draft, additions), b = commonIndices(draft, others);
  const ExprSet changing = changingIn(loop);
  Algebra algebra(draft.context());
  for (std::size_t dim = 0; dim < a.size(); ++dim) {
    if (a[dim] && b[dim] && !mentionsAny(a[dim], changing) &&
        algebra.distance(a[dim], b[dim]).value_or(0) != 0)
      return true;
  }
  return false;
}

std::set<const Stmt*> firstWrites(const Draft& draft, const Block& block, ArrayId array) {
  const Block* life = blockAllocating(block, array);
  std::vector<Path> writes = pathsTo(life != nullptr ? *life : block, array);
  std::erase_if(writes, [](const Path& path) { return !path.access->isWrite(); });
  std::set<const Stmt*> first;
  if (writes.size() > kMostComparedWrites) return first;
  for (const Path& write : writes) {
    const auto precedes = [&](const Path& other) {
      return mayPrecede(draft, other, write, &other < &write);
    };
    if (std::ranges::none_of(writes, precedes)) first.insert(write.access);
  }
  return first;
}

Slab::Slab(Draft& draft, const Stmt& stmt, ArrayId array) : draft_(&draft), array_(array) {
  const std::vector<Path> paths = pathsTo({&stmt, 1}, array);
  const ExprSet own = declaredIn({stmt});
  place_ = paths.at(0).access->site;
  fixed_ = commonIndices(draft, paths);
  for (std::size_t dim = 0; dim < fixed_.size(); ++dim) {
    if (fixed_[dim] && mentionsAny(fixed_[dim], own)) fixed_[dim] = {};
    if (fixed_[dim]) continue;
    shape_.push_back(draft[array].shape[dim]);
    used_.push_back(draft.usedExtents.contains(array) ? draft.usedExtents[array][dim]
                                                      : shape_.back());
  }
}

bool Slab::isOwnedBy(std::span<const Stmt* const> nests) const {
  return toldBy(fixed_, nests).size() == nests.size();
}

ArrayId Slab::addLocal(Expr slots) const {
  std::vector<Expr> shape = shape_;
  if (slots) shape.insert(shape.begin(), slots);
  return draft_->addLocal((*draft_)[array_].name + (slots ? "_saved" : ""), (*draft_)[array_].type,
                          std::move(shape));
}

Element Slab::elementIn(const Home& home, const std::vector<Expr>& indices) const {
  std::vector<Expr> all = home.prefix;
  auto next = indices.begin();
  for (const Expr index : fixed_) {
    if (!index || home.array == ArrayId::None) all.push_back(index ? index : *next++);
  }
  return draft_->element(home.array == ArrayId::None ? array_ : home.array, std::move(all), place_);
}

Block Slab::copy(const Home& to, const Home& from) const {
  Block code = draft_->forEachElement(used_, place_, [&](const auto& indices, Block& out) {
    const Expr value = draft_->load(elementIn(from, indices), out);
    out.push_back(makeStore(elementIn(to, indices), value));
  });
  if (to.array != ArrayId::None && from.array != ArrayId::None) return code;
  Expr exists = draft_->context().boolean(true);
  for (std::size_t dim = 0; dim < fixed_.size(); ++dim) {
    if (fixed_[dim]) exists = exists & isInside(fixed_[dim], (*draft_)[array_].shape[dim]);
  }
  return exists.is(1) ? code : Block{makeIf(exists, std::move(code))};
}

void Slab::redirect(Block& code, const Home& home) const {
  forEachStmt(code, [&](Stmt& stmt) {
    if (stmt.isAccess() && stmt.array == array_) redirect(stmt, home);
  });
}

void Slab::redirect(Stmt& access, const Home& home) const {
  std::optional<Modes> modes = (*draft_)[access.site].modes;
  std::vector<Boundary> boundary(home.prefix.size(), Boundary::None);
  std::vector<Expr> indices = home.prefix;
  for (std::size_t dim = 0; dim < fixed_.size(); ++dim) {
    if (fixed_[dim]) continue;
    indices.push_back(access.indices[dim]);
    boundary.push_back(modes ? (*modes)[dim] : Boundary::None);
  }
  access.array = home.array;
  access.indices = std::move(indices);
  if (!modes) return;
  access.site = draft_->copyOf(access.site);
  (*draft_)[access.site].modes = {std::move(boundary), modes->outside};
}

}  // namespace ndk::derivative
