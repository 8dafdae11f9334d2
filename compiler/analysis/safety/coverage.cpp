#include "compiler/analysis/safety/coverage.h"

#include <algorithm>

namespace ndk::safety {
namespace {

using ir::Expr;

/// The solver is given only an array's first stores.
constexpr std::size_t kMaxStores = 128;

/// Takes from `loops` those that make `index` count through `0:extent`, as the digits of a number
/// do: `i` alone, or `i * m + j`.
bool countsThrough(Prover& sizes, Polynomial index, Expr extent, std::vector<const Loop*>& loops) {
  Polynomial count = 1;
  while (index != Polynomial(0)) {
    const auto digit = std::ranges::find_if(loops, [&](const Loop* loop) {
      return index.factorOf(loop->index) == count && loop->begin.is(0) && loop->step.is(1) &&
             loop->end.isLaunchInvariant() &&
             (loop->end == extent || sizes.proves(sizes.value(loop->end)));
    });
    if (digit == loops.end() || !count.isValid()) return false;
    index = index.without((*digit)->index);
    count = count * sizes.value((*digit)->end);
    loops.erase(digit);
  }
  return count == sizes.value(extent);
}

}  // namespace

Coverage::Coverage(Model& model, const Facts& facts)
    : model_(model), solver_(model.solver()), facts_(facts), stores_(model.kernel().arrays.size()) {
  for (const Access& store : model.accesses().stores) {
    stores_[static_cast<std::size_t>(store.array())].push_back(&store);
  }
}

Expr Coverage::overwrites(ir::ArrayId array) {
  const auto& stores = stores_[static_cast<std::size_t>(array)];
  if (stores.empty()) return {};
  const Expr condition = isStoredBeforeReads(array);
  if (!condition) return {};
  Expr fills;
  for (const Access* store : stores) {
    fills = either(fills, fillsByItself(*store, model_.root()));
    if (isTrue(fills)) return condition;
  }
  return both(condition, fills && stores.size() == 1 ? fills : either(fills, fillTogether(array)));
}

Expr Coverage::isStoredBeforeReads(ir::ArrayId array) {
  Expr condition = model_.host().context().boolean(true);
  for (const Access& access : model_.accesses().all) {
    if (access.array() != array || access.is(ir::StmtKind::Store)) continue;
    condition = both(condition, isStoredBefore(access));
    if (!condition) return {};
  }
  return condition;
}

bool Coverage::mayBeRemapped(const Access& access, std::size_t dim) const {
  return model_.kernel().modesOf(*access.stmt)[dim] > ir::Boundary::Constant &&
         facts_[access.stmt->site].indices[dim].settlement != Settlement::Proved;
}

Expr Coverage::isFilledBefore(const Access& read) {
  const auto& stores = stores_[static_cast<std::size_t>(read.array())];
  Expr condition;
  for (const Access* store : std::span(stores).first(std::min(stores.size(), kMaxStores))) {
    if (store->position > read.position || isTrue(condition)) continue;
    const Region* common = store->region;
    while (!common->encloses(*read.region)) common = common->parent;
    condition = either(condition, fillsByItself(*store, *common));
  }
  return condition;
}

Expr Coverage::fillsByItself(const Access& store, const Region& scope) {
  std::vector<const Loop*> loops;
  for (const Region* region : store.region->path()) {
    if (region->depth <= scope.depth) continue;
    if (!region->loop || !region->loop->index || region->loop->mayStopEarly) return {};
    loops.push_back(&*region->loop);
  }
  Prover sizes(model_.proverAt(model_.root())), inside(model_.proverAt(*store.region));
  const auto& shape = model_.kernel()[store.array()].shape;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (!countsThrough(sizes, inside.congruent(store.indices[dim]), shape[dim], loops)) return {};
  }
  Expr condition = sizes.proviso() & inside.proviso();
  for (const Loop* loop : loops) {
    condition = both(condition, model_.host().asInKernel(hasIteration(*loop)));
  }
  return condition;
}

Set Coverage::touched(const Access& access, Expr& proviso) {
  const bool isStore = access.is(ir::StmtKind::Store);
  const Domain& domain = model_.domainOf(*access.region);
  Prover prover(model_.proverAt(*access.region));
  Translator translator(prover, solver_, domain.inductions);
  Set points = domain.points;
  const auto& shape = model_.kernel()[access.array()].shape;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    // A store surely happens where its exact index is in range; a read also where that wraps.
    const Expr index = access.indices[dim];
    const Affine value = translator.affine(isStore ? prover.congruent(index) : prover.value(index));
    const Affine extent = translator.affine(prover.value(shape[dim]));
    const Affine element = solver_.auxiliary(dim);
    if (isStore || !mayBeRemapped(access, dim)) points = points & isEqual(value, element);
    points = points & isAtMost(solver_.constant(0), element) & isLess(element, extent);
  }
  if (isStore && !(domain.isExact && translator.isExact())) return solver_.nothing();
  proviso = proviso & domain.proviso & prover.proviso();
  return points & translator.known();
}

Expr Coverage::fillTogether(ir::ArrayId array) {
  const Domain& root = model_.domainOf(model_.root());
  Prover prover(model_.proverAt(model_.root()));
  Translator translator(prover, solver_, {});
  Set missed = root.points;
  const auto& shape = model_.kernel()[array].shape;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const Affine index = solver_.auxiliary(dim);
    missed = missed & isAtMost(solver_.constant(0), index) &
             isLess(index, translator.affine(prover.value(shape[dim])));
  }
  missed = missed & translator.known();
  const Set elements = missed;
  Expr proviso = root.proviso & prover.proviso();
  const auto& stores = stores_[static_cast<std::size_t>(array)];
  for (const Access* store : std::span(stores).first(std::min(stores.size(), kMaxStores))) {
    missed = missed - solver_.eliminate(touched(*store, proviso), Unknowns::OfItems);
  }
  // To fill an array only when it is empty is worth nothing.
  const Set exposed = solver_.eliminate(missed, Unknowns::All);
  if (solver_.isSurelyEmpty(solver_.eliminate(elements, Unknowns::All) - exposed)) return {};
  return neverIn(exposed, proviso);
}

Expr Coverage::isStoredBefore(const Access& read) {
  const auto& stores = stores_[static_cast<std::size_t>(read.array())];
  Expr proviso = model_.host().context().boolean(true);
  const auto precedes = [&](const Access* store) {
    return store->position < read.position && store->indices == read.indices &&
           store->region->encloses(*read.region);
  };
  bool isPlain = true;
  for (std::size_t dim = 0; dim < read.indices.size(); ++dim) isPlain &= !mayBeRemapped(read, dim);
  if (isPlain && std::ranges::any_of(stores, precedes)) return proviso;
  if (stores.empty()) return {};
  if (isTrue(isFilledBefore(read))) return proviso;

  const Set reads = touched(read, proviso);
  Set exposed = reads;
  for (const Access* store : std::span(stores).first(std::min(stores.size(), kMaxStores))) {
    const Set writes = solver_.forOtherItem(touched(*store, proviso));
    const Set earlier = writes & comesBefore(*store, read);
    exposed = exposed - solver_.eliminate(earlier, Unknowns::OfOtherItem);
  }
  exposed = solver_.eliminate(exposed, Unknowns::All);
  if (solver_.isSurelyEmpty(exposed)) return proviso;
  if (solver_.isSurelyEmpty(solver_.eliminate(reads, Unknowns::All) - exposed)) return {};
  return neverIn(exposed, proviso);
}

/// Where `store`, by the other item, is certain to come before `read`.
Set Coverage::comesBefore(const Access& store, const Access& read) {
  const auto path = store.region->path();
  const std::size_t axes = model_.kernel().axes.size();
  std::vector<const Region*> order;
  for (const int axis : facts_.serialOrder) order.push_back(path[axis]);
  for (std::size_t i = 0; i < path.size(); ++i) {
    const bool isSerialAxis = i < axes && facts_.axes[i].role != AxisRole::Parallel;
    if (!isSerialAxis && path[i]->loop && path[i]->encloses(*read.region)) order.push_back(path[i]);
  }
  // A local keeps nothing from one iteration to the next of the loops around its declaration.
  const auto allocation = model_.accesses().allocations.find(store.array());
  const int lifetime =
      allocation == model_.accesses().allocations.end() ? 0 : allocation->second.region->depth;
  Set before = solver_.nothing(), level = solver_.everything();
  for (const Region* region : order) {
    const Induction& induction = model_.inductionOf(*region);
    if (!induction.variable) return before;
    const Affine own = solver_.unknown(Monomial(induction.variable));
    const Affine other = solver_.forOtherItem(own);
    const auto depth = static_cast<std::size_t>(region->depth);
    const bool isOrdered = region->depth > lifetime && region->loop->isOrdered &&
                           (depth > axes || facts_.axes[depth - 1].role != AxisRole::Parallel);
    if (const auto step = induction.step.constant(); step && isOrdered) {
      before = before | (level & (*step > 0 ? isLess(other, own) : isLess(own, other)));
    }
    level = level & isEqual(own, other);
  }
  return store.position < read.position ? before | level : before;
}

Expr Coverage::neverIn(const Set& exposed, Expr proviso) {
  const Expr condition = solver_.toCondition(exposed, model_.domainOf(model_.root()).points);
  return condition && !condition.is(1) ? ~condition & proviso : Expr();
}

}  // namespace ndk::safety
