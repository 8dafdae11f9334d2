#include "compiler/product/find_product.h"

#include <map>

#include "compiler/analysis/dependence.h"
#include "compiler/product/bounds.h"
#include "compiler/product/loops_as_axes.h"
#include "compiler/product/sum_nests.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// As many as two complex products have.
constexpr std::size_t kMostFactors = 8;
constexpr std::size_t kMostSums = 4;

/// Sets of axes, and of sides, have a bit for each.
using Mask = unsigned;
constexpr Mask kBothSides = 3;

class Finder {
 public:
  Finder(Workspace& work, const Stage& stage, SumNests nests)
      : work_(work),
        nests_(std::move(nests)),
        product_{.axes = stage.axes,
                 .depth = nests_.depth,
                 .item = stage.body,
                 .when = work.context.boolean(true),
                 .isConditional = !nests_.around.empty() || !nests_.inside.empty(),
                 .site = nests_.site},
        dims_(stage.axes) {
    for (const Dimension& axis : stage.axes)
      ofAxis_.push_back(affectedBy(nests_.code, {axis.index}));
    for (const Dimension& loop : nests_.depth) changing_.insert(dims_.emplace_back(loop).index);
    changing_ = affectedBy(nests_.code, std::move(changing_));
  }

  std::optional<Product> run(bool hasOneColumnAxis, ExprSet unknown,
                             const std::set<ArrayId>& written) {
    for (const SumNests::Fold& fold : nests_.folds) unknown.insert(fold.variable);
    if (!chooseSides(hasOneColumnAxis) || !addSums() || !addConditions()) return std::nullopt;
    for (Factor& factor : product_.factors) {
      if (!complete(factor, unknown, written)) return std::nullopt;
    }
    return nests_.checks.empty() ? std::optional(product_) : std::nullopt;
  }

 private:
  Mask axesOf(Expr expr) const {
    Mask axes = 0;
    for (std::size_t k = 0; k < ofAxis_.size(); ++k)
      axes |= mentionsAny(expr, ofAxis_[k]) ? 1U << k : 0;
    return axes;
  }

  Mask sidesOf(Expr expr) const {
    const Mask axes = axesOf(expr);
    return ((axes & sides_[kRows]) != 0 ? 1 : 0) | ((axes & sides_[kColumns]) != 0 ? 2 : 0);
  }

  Side sideOf(Expr expr) const { return sidesOf(expr) == 2 ? kColumns : kRows; }

  /// True if `expr` is the same in every iteration, and is known before the loops.
  bool isFixed(Expr expr) const {
    return !mentionsAny(expr, changing_) && !mentionsAny(expr, nests_.inner);
  }

  /// Takes the last two axes that no loaded value has both of.
  bool chooseSides(bool hasOneColumnAxis) {
    std::vector<Mask> leaves;
    ExprSet seen;
    for (const SumNests::Fold& fold : nests_.folds) {
      forEachNode(fold.update.operand, seen, [&](Expr node) {
        if (changing_.contains(node)) leaves.push_back(axesOf(node));
      });
    }
    const auto goingWith = [&](Mask axis) {
      Mask axes = 0;
      for (const Mask leaf : leaves) axes |= (leaf & axis) != 0 ? leaf : 0;
      return axes;
    };
    for (Mask column = 1U << ofAxis_.size() >> 1; column > 1;
         column = hasOneColumnAxis ? 0 : column / 2) {
      for (Mask row = column / 2; row > 0; row /= 2) {
        const Mask rows = goingWith(row), columns = goingWith(column);
        if (rows == 0 || columns == 0 || (rows & column) != 0) continue;
        sides_ = {rows & ~columns, hasOneColumnAxis ? column : columns & ~rows};
        for (const Dimension& axis : product_.axes)
          (sidesOf(axis.index) == 0 ? product_.batch : product_.sides.at(sideOf(axis.index)))
              .push_back(axis);
        return true;
      }
    }
    return false;
  }

  // Terms.

  bool addSums() {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> sums;
    std::vector<Term> whole;
    for (const auto& [loop, variable, update] : nests_.folds) {
      const auto [sum, isNew] = sums.try_emplace({loop.id(), variable.id()}, product_.sums.size());
      std::size_t number = sum->second;
      for (const Expr part : partsOf(update)) {
        const Expr total = work_.context.variable("total", part.type());
        if (isNew) product_.sums.push_back({loop, variable, update.combine, total, total});
        addTerms({number++, part}, whole);
      }
    }
    for (const Term& term : whole)
      product_.terms.push_back(
          factored(term, std::ranges::count(whole, term.sum, &Term::sum) == 1));
    for (Sum& sum : product_.sums) sum.value = convert(sum.value, partOf(sum.variable.type()));
    const Type type = product_.type();
    const auto isOfType = [&](Expr value) { return value.type() == type; };
    return isSplit_ && sizeOf(type) >= 4 && product_.factors.size() <= kMostFactors &&
           product_.sums.size() <= kMostSums &&
           std::ranges::all_of(product_.terms, isOfType, &Term::value) &&
           std::ranges::all_of(product_.factors, isOfType, &Factor::value);
  }

  /// A sum of narrow integers wraps as the low bits of a wider one do.
  static std::vector<Expr> partsOf(const Update& update) {
    const Expr value = update.operand;
    if (isComplex(value.type())) return {unary(Op::Real, value), unary(Op::Imag, value)};
    const bool isNarrowed = update.combine == Combine::Add && value.op() == Op::Convert &&
                            isInteger(value.type()) && isInteger(value[0].type()) &&
                            sizeOf(value.type()) < sizeOf(value[0].type());
    return {isNarrowed ? value[0] : value};
  }

  void addTerms(const Term& term, std::vector<Term>& terms) const {
    const Op op = term.value.op();
    if (product_.sums[term.sum].combine != Combine::Add || sidesOf(term.value) != kBothSides ||
        (op != Op::Add && op != Op::Sub && op != Op::Neg) ||
        terms.size() > kMostFactors * kMostSums)
      return terms.push_back(term);
    addTerms({term.sum, term.value[0], term.isNegated != (op == Op::Neg)}, terms);
    if (op != Op::Neg)
      addTerms({term.sum, term.value[1], term.isNegated != (op == Op::Sub)}, terms);
  }

  std::size_t factorFor(Expr value, Side side) {
    std::vector<Factor>& factors = product_.factors;
    const auto found = std::ranges::find_if(
        factors, [&](const Factor& f) { return f.value == value && f.side == side; });
    if (found != factors.end()) return static_cast<std::size_t>(found - factors.begin());
    factors.push_back({side,
                       {},
                       value,
                       work_.context.variable("factor", value.type()),
                       product_.sides.at(side),
                       product_.depth});
    return factors.size() - 1;
  }

  /// `node`, with each largest part that belongs to one side as a factor.
  Expr split(Expr node, ExprMap& done) {
    if (node.isLaunchInvariant()) return node;
    if (done.contains(node)) return done[node];
    if (sidesOf(node) != kBothSides)
      return done[node] = product_.factors[factorFor(node, sideOf(node))].name;
    isSplit_ &= !node.operands().empty();
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) operands.push_back(split(operand, done));
    return done[node] = rebuild(node, operands);
  }

  /// The operands of a chain of multiplications, gathered by what they change with.
  struct Groups {
    std::array<Expr, 2> sides;
    Expr scaled;  ///< The total, with the fixed ones applied. Null if they must stay in the loop.
    bool hasHalf = false;
    bool isMixed = false;
  };

  void gather(Expr node, Groups& groups, int levels = 4) const {
    if (groups.scaled && isFixed(node)) {
      groups.scaled = groups.scaled * node;
    } else if (levels > 0 && node.op() == Op::Mul) {
      for (const Expr operand : node.operands()) gather(operand, groups, levels - 1);
    } else if (levels > 0 && groups.scaled && node.op() == Op::Div && isFloat(node.type()) &&
               isFixed(node[1])) {
      gather(node[0], groups, levels - 1);
      groups.scaled = groups.scaled / node[1];
    } else {
      Expr& group = groups.sides.at(sideOf(node));
      group = group ? group * node : node;
      groups.hasHalf |= node.op() == Op::Convert && isHalf(node[0].type());
      groups.isMixed |= sidesOf(node) == kBothSides;
    }
  }

  /// A half that is scaled is no half, so a fixed scale is then applied to the total.
  Term factored(Term term, bool isAlone) {
    Sum& sum = product_.sums[term.sum];
    const Expr value = term.value;
    Groups groups{.scaled = isAlone ? sum.total : Expr()};
    gather(value, groups);
    if (sum.combine != Combine::Add || groups.isMixed || !groups.sides[kRows] ||
        !groups.sides[kColumns]) {
      ExprMap done;
      term.value = split(value, done);
      return term;
    }
    const bool isDirect = value.op() == Op::Mul &&
                          (sidesOf(value[0]) ^ sidesOf(value[1])) == kBothSides &&
                          sidesOf(value[0]) != 0 && sidesOf(value[1]) != 0;
    if (isDirect && !(groups.hasHalf && isAlone && groups.scaled != sum.total)) {
      for (const Expr operand : value.operands()) groups.sides.at(sideOf(operand)) = operand;
    } else {
      if (isAlone) sum.value = groups.scaled;
      product_.needsFinite |= isFloat(value.type());
    }
    if (isAlone && std::exchange(term.isNegated, false)) sum.value = -sum.value;
    const std::array pair{factorFor(groups.sides[kRows], kRows),
                          factorFor(groups.sides[kColumns], kColumns)};
    return {term.sum, product_.factors[pair[0]].name * product_.factors[pair[1]].name,
            term.isNegated, pair};
  }

  // Conditions.

  /// Gives whether `condition` is a bound. Only those on lone indices can rule out a tile.
  bool addBound(Expr condition) {
    const Expr bound = asBound(work_, condition, dims_);
    const auto isOfSeveral = [&](const Dimensions& group) {
      return group.size() > 1 && std::ranges::any_of(group, [&](const Dimension& dim) {
               return mentions(bound, dim.index);
             });
    };
    if (bound && !isOfSeveral(product_.depth) && std::ranges::none_of(product_.sides, isOfSeveral))
      product_.bounds.push_back(bound);
    return static_cast<bool>(bound);
  }

  /// Around the loops, any other condition than a bound or a gap might leave few items with work.
  bool addConditions() {
    const auto leavesMost = [&](Expr condition) {
      return addBound(condition) ||
             (condition.op() == Op::Ne && asBound(work_, lt(condition[0], condition[1]), dims_));
    };
    if (!std::ranges::all_of(nests_.around, leavesMost)) return false;
    return std::ranges::all_of(nests_.inside, [&](Expr condition) {
      addBound(condition);
      if (isFixed(condition)) {
        product_.when = product_.when & condition;
        return true;
      }
      Expr& mask = masks_.at(sideOf(condition));
      mask = mask ? mask & condition : condition;
      product_.needsFinite |= isFloat(product_.type());
      return sidesOf(condition) != kBothSides && product_.hasOnlyPairs();
    });
  }

  /// A check goes with the first factor of its side. It must not run for terms that do not count.
  bool complete(Factor& factor, const ExprSet& unknown, const std::set<ArrayId>& written) {
    if (const Expr mask = masks_.at(factor.side))
      factor.value = select(mask, factor.value, work_.context.integer(0, product_.type()));
    std::vector<Expr> values{factor.value};
    Block checks;
    std::erase_if(nests_.checks, [&](const Stmt& check) {
      Mask sides = 0;
      forEachUse(check, [&](Expr use) { sides |= sidesOf(use); });
      if (product_.isConditional || (sides & ~(1U << factor.side)) != 0) return false;
      forEachUse(checks.emplace_back(check), [&](Expr use) { values.push_back(use); });
      return true;
    });
    std::optional<Block> code = sliceOf(nests_.code, values, written, unknown);
    if (!code) return false;
    factor.code = std::move(*code);
    append(factor.code, std::move(checks));
    const auto isOfOtherSide = [&](const Stmt& stmt) {
      return std::ranges::any_of(product_.sides.at(1 - factor.side), [&](const Dimension& axis) {
        return usesAny(stmt, {axis.index});
      });
    };
    return !anyStmt(factor.code, isOfOtherSide) &&
           (!product_.isConditional || clampLoads(work_, factor.code, dims_));
  }

  Workspace& work_;
  SumNests nests_;
  Product product_;
  Dimensions dims_;              ///< The axes, and then the loops.
  std::vector<ExprSet> ofAxis_;  ///< What depends on each axis.
  ExprSet changing_;             ///< What depends on the loops.
  std::array<Mask, 2> sides_ = {};
  std::array<Expr, 2> masks_;  ///< Where these are false, the factors of a side are zeros.
  bool isSplit_ = true;
};

}  // namespace

std::optional<Product> findProduct(Workspace& work, const Stage& stage) {
  const Stage wide = withLoopsAsAxes(work, stage);
  std::optional<SumNests> nests = wide.axes.size() > 1 ? readSumNests(work, wide) : std::nullopt;
  if (!nests) return std::nullopt;
  std::optional<Product> product =
      Finder(work, wide, std::move(*nests)).run(false, {}, arraysChangedBy(wide.body));
  if (product) product->isReshaped = wide.axes.size() != stage.axes.size();
  return product;
}

std::optional<Product> findProductOfRows(Workspace& work, const Stage& stage, ExprSet carried,
                                         const std::set<ArrayId>& written) {
  std::optional<SumNests> nests = readSumNests(work, stage);
  if (!nests) return std::nullopt;
  return Finder(work, stage, std::move(*nests)).run(true, std::move(carried), written);
}

}  // namespace ndk::middle
