#include "compiler/transform/canonicalise_extrema.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/plan/thresholds.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isWideFloat(Expr variable) {
  return variable && isFloat(variable.type()) && !isHalf(variable.type());
}

/// `update`, with the identity in place of a NaN operand.
Stmt skippingNan(Expr target, const Update& update) {
  const Expr e = update.operand, neutral = identityOf(e.context(), update.combine, e.type());
  return makeUpdate(target, update.combine, select(eq(e, e), e, neutral));
}

/// Reads `if (e > target) target = e` and its like.
std::optional<Update> updateByBranch(const Stmt& stmt) {
  if (stmt.kind != StmtKind::If || stmt.body.size() != 1 || !stmt.otherwise.empty()) return {};
  const Expr target = stmt.body[0].target, condition = stmt.operands[0];
  if (!isWideFloat(target)) return std::nullopt;
  const Expr value = stmt.body[0].operands[0];
  if (mentions(value, target) || (condition != lt(target, value) && condition != lt(value, target)))
    return std::nullopt;
  return Update{condition == lt(target, value) ? Combine::Max : Combine::Min, value};
}

/// Reads variables in place of their `copies`, for as long as they keep those values.
void readOriginals(Block& block, ExprMap copies) {
  const auto forget = [&](const Stmt& stmt) {
    for (const Expr changed : copies.empty() ? std::vector<Expr>() : assignedBy(stmt))
      std::erase_if(copies, [&](const auto& copy) { return copy.second == changed; });
  };
  for (Stmt& stmt : block) {
    for (Expr& operand :
         stmt.kind == StmtKind::For || copies.empty() ? std::span<Expr>() : stmt.operands)
      operand = substitute(operand, copies);
    if (stmt.isLoop()) forget(stmt);
    readOriginals(stmt.body, copies);
    readOriginals(stmt.otherwise, copies);
    forget(stmt);
    const bool isCopy = stmt.kind == StmtKind::Let && !stmt.results[0].isMutable() &&
                        stmt.operands[0].op() == Op::Variable && stmt.operands[0].isMutable();
    if (isCopy) copies[stmt.results[0]] = stmt.operands[0];
  }
}

/// For integers, which of two equal values is kept does not matter.
bool canonicaliseInteger(Stmt& stmt) {
  const bool isBranch =
      stmt.kind == StmtKind::If && stmt.body.size() == 1 && stmt.otherwise.empty();
  const Stmt& assign = isBranch ? stmt.body[0] : stmt;
  const Expr target = assign.target;
  if (!target || !isInteger(target.type())) return false;
  Expr value = assign.operands[0];
  if (!isBranch && (value.op() != Op::Select || value[2] != target)) return false;
  const Expr test = isBranch ? stmt.operands[0] : value[0];
  if (!isBranch) value = value[1];
  const bool isMax = test == lt(target, value) || test == le(target, value);
  if (mentions(value, target) || (!isMax && test != lt(value, target) && test != le(value, target)))
    return false;
  stmt = makeUpdate(target, isMax ? Combine::Max : Combine::Min, value);
  return true;
}

/// Keeps the change only if some update is then plain that was not.
bool uncoverUpdates(Stmt& loop) {
  const auto plainIn = [](const Block& block) {
    int count = 0;
    forEachStmt(block, [&](const Stmt& stmt) {
      count += (stmt.target && updateOf(stmt)) || updateByBranch(stmt) ? 1 : 0;
    });
    return count;
  };
  Block body = loop.body;
  readOriginals(body, {});
  forEachStmt(body, canonicaliseInteger);
  if (plainIn(body) == plainIn(loop.body)) return false;
  loop.body = std::move(body);
  return true;
}

class BranchCanonicaliser {
 public:
  BranchCanonicaliser(Workspace& work, const Stage& stage) : work_(work) {
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable())
        definitions_[stmt.results[0]] = stmt.operands[0];
    });
  }

  void run(Block& block) {
    Block out;
    ExprMap constants;  // The known values of variables.
    for (Stmt& stmt : block) {
      Block after;
      const std::vector<Expr> assigned = assignedBy(stmt);
      for (const Expr variable : stmt.kind == StmtKind::For ? assigned : std::vector<Expr>())
        canonicalise(stmt, variable, constants[variable], out, after);
      for (const Expr variable : assigned) constants.erase(variable);
      if (stmt.kind == StmtKind::Let && stmt.operands[0].op() == Op::Constant)
        constants[stmt.results[0]] = stmt.operands[0];
      run(stmt.body);
      run(stmt.otherwise);
      out.push_back(std::move(stmt));
      append(out, std::move(after));
    }
    block = std::move(out);
  }

 private:
  /// The branches that update one variable in a loop.
  struct Branches {
    std::vector<Stmt*> statements;
    std::vector<const Stmt*> loops;  ///< Those around each of them, outermost first.
    Combine combine = Combine::Min;
  };

  /// False if `block` does anything else with `variable`, or if the branches are not all alike.
  static bool collect(Block& block, Expr variable, std::vector<const Stmt*> loops,
                      Branches& found) {
    return std::ranges::all_of(block, [&](Stmt& stmt) {
      const auto update = updateByBranch(stmt);
      if (update && stmt.body[0].target == variable) {
        if (found.statements.empty()) found = {{}, loops, update->combine};
        found.statements.push_back(&stmt);
        return found.loops == loops && found.combine == update->combine;
      }
      bool uses = stmt.target == variable;
      forEachUse(stmt, [&](Expr use) { uses |= use.isMutable() && mentions(use, variable); });
      if (uses || (stmt.body.empty() && stmt.otherwise.empty())) return !uses;
      std::vector<const Stmt*> inner = loops;
      if (stmt.isLoop()) inner.push_back(&stmt);
      return collect(stmt.body, variable, inner, found) &&
             collect(stmt.otherwise, variable, inner, found);
    });
  }

  bool mayBeNegativeZero(Expr e) const {
    if (const auto found = definitions_.find(e); found != definitions_.end())
      return mayBeNegativeZero(found->second);
    if (e.op() == Op::Convert) return isFloat(e[0].type());
    if (e.op() == Op::Mul) return e[0] != e[1];
    if (e.op() == Op::Add) return isNoSquare(e[0]) && isNoSquare(e[1]);
    if (e.op() != Op::Math) return true;
    if (e.function() == MathFunction::Sqrt) return mayBeNegativeZero(e[0]);
    return e.function() != MathFunction::Abs && e.function() != MathFunction::Hypot;
  }

  static bool isNoSquare(Expr e) { return e.op() != Op::Mul || e[0] != e[1]; }

  /// True if the loop may end with a zero of either sign, found by one of its iterations.
  bool mayFindEitherZero(const Branches& branches, Expr start) const {
    const bool beatsZero =
        start && (branches.combine == Combine::Max ? le(0, start) : le(start, 0)).is(1);
    return !beatsZero && std::ranges::any_of(branches.statements, [&](const Stmt* branch) {
      return mayBeNegativeZero(updateByBranch(*branch)->operand);
    });
  }

  /// Numbers the iterations of the nested loops: gives the current one and their count, or nulls.
  std::pair<Expr, Expr> numberIterations(const Branches& branches) {
    Expr iteration = work_.integer(0), iterations = work_.integer(1);
    for (const Stmt* loop : branches.loops) {
      if (loop->kind != StmtKind::For || loop->operands[0].isMutable()) return {};
      const Expr trips = tripsOf(work_, *loop);
      if (loop != branches.loops[0] && !trips.isLaunchInvariant()) return {};
      iteration = (iteration.is(0) ? iteration : iteration * trips) +
                  (loop->results[0] - loop->operands[0]);
      iterations = iterations * trips;
    }
    return {iteration, iterations};
  }

  /// `start` is the constant that `variable` holds before the loop, or null.
  void canonicalise(Stmt& loop, Expr variable, Expr start, Block& before, Block& after) {
    Branches branches;
    if (!isWideFloat(variable) || leavesEarly(loop) ||
        !collect(loop.body, variable, {&loop}, branches) || branches.statements.empty()) {
      return;
    }
    std::vector<Block> keyUpdates(branches.statements.size());
    const Expr zero = mayFindEitherZero(branches, start)
                          ? findFirstZero(branches, before, keyUpdates)
                          : work_.context.real(0, variable.type());
    if (!zero) return;
    if (!start) start = define(before, variable.name(), variable);
    for (std::size_t k = 0; k < keyUpdates.size(); ++k) {
      Stmt& branch = *branches.statements[k];
      keyUpdates[k].push_back(skippingNan(variable, *updateByBranch(branch)));
      branch = makeGroup(work_.context, std::move(keyUpdates[k]));
    }
    const Expr found = select(eq(start, 0), start, zero);
    after.push_back(makeAssign(variable, select(eq(variable, 0), found, variable)));
  }

  /// Gives each branch a statement that finds the least key of a zero: its place in the order of
  /// the loops, and then its sign. Returns that zero, or null if the branches had better stay.
  Expr findFirstZero(const Branches& branches, Block& before, std::vector<Block>& keyUpdates) {
    const auto [iteration, iterations] = numberIterations(branches);
    if (!iteration) return {};
    if (const auto known = iterations.integer(); known && *known <= kMostTripsOfOrderedExtremum)
      return {};
    Context& context = work_.context;
    const std::int64_t count = std::ssize(keyUpdates);
    const bool isNarrow = work_.assume.require(le(iterations * count, kNarrowLimit));
    const Type keyType = isNarrow ? Type::Int32 : Type::Int64;
    const Type type = branches.statements[0]->body[0].target.type();
    const Expr first = context.mutableVariable("first_zero", keyType);
    const Expr none = identityOf(context, Combine::Min, keyType);
    before.push_back(makeLet(first, none));
    for (std::int64_t k = 0; k < count; ++k) {
      const Expr e = updateByBranch(*branches.statements[k])->operand;
      const Expr isNegative = lt(bitcast(e, type == Type::Float32 ? Type::Int32 : Type::Int64), 0);
      const Expr key = convert(iteration * count + k, keyType) * 2 + convert(isNegative, keyType);
      keyUpdates[k] = {makeUpdate(first, Combine::Min, select(eq(e, 0), key, none))};
    }
    return select(ne(first & 1, 0), context.real(-0.0, type), context.real(0, type));
  }

  Workspace& work_;
  ExprMap definitions_;
};

}  // namespace

void canonicaliseExtrema(Workspace& work, Stage& stage) {
  bool isUncovered = false;
  for (Stmt& stmt : stage.body) {
    if (stmt.isLoop() || hasLoop(stmt.body)) isUncovered |= uncoverUpdates(stmt);
  }
  if (isUncovered) simplify(work, stage.body);
  if (work.attributes.strict) return;

  if (!anyStmt(stage.body, [](const Stmt& s) { return updateByBranch(s).has_value(); })) return;
  BranchCanonicaliser(work, stage).run(stage.body);
  simplify(work, stage.body);
}

}  // namespace ndk::middle
