#include <algorithm>
#include <span>
#include <utility>

#include "compiler/ir/cost.h"
#include "compiler/ir/expr_table.h"
#include "compiler/ir/simplify.h"
#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

constexpr int kMaxSubstitutedDepth = 48;
/// Resolving an expression of up to this depth again costs less than remembering it.
constexpr int kShallowDepth = 3;

/// The known values of mutable variables. A block's changes are undone in time that does not depend
/// on how many variables there are.
class KnownValues {
 public:
  /// Null if unknown.
  Expr operator[](Expr variable) const { return values_[variable]; }

  Expr set(Expr variable, Expr value) {
    undoLog_.emplace_back(variable, values_[variable]);
    return values_.set(variable, value);
  }

  void forget(Expr variable) { set(variable, {}); }
  std::size_t mark() const { return undoLog_.size(); }

  /// The present values of the variables that have changed since `mark`.
  ExprMap changesSince(std::size_t mark) const {
    ExprMap changes;
    for (const auto& [variable, earlier] : std::span(undoLog_).subspan(mark))
      changes.emplace(variable, values_[variable]);
    return changes;
  }

  void rewind(std::size_t mark) {
    for (; undoLog_.size() > mark; undoLog_.pop_back())
      values_.set(undoLog_.back().first, undoLog_.back().second);
  }

 private:
  ExprTable<Expr> values_;
  std::vector<std::pair<Expr, Expr>> undoLog_;
};

class Propagator {
 public:
  explicit Propagator(Context& context) : context_(context) {}

  /// What is learnt inside a block is forgotten after it, except through `changes`.
  Block nested(Block block, ExprMap* changes = nullptr) {
    const std::size_t before = current_.mark(), mark = computedLog_.size();
    Block out;
    out.reserve(block.size());
    run(std::move(block), out);
    for (; computedLog_.size() > mark; computedLog_.pop_back())
      computed_.set(computedLog_.back(), {});
    if (changes != nullptr) *changes = current_.changesSince(before);
    current_.rewind(before);
    return out;
  }

 private:
  void run(Block block, Block& out) {
    for (Stmt& stmt : block) {
      if (!out.empty() && out.back().kind == StmtKind::Exit) return;
      kept_ = stmt.target && carried_.contains(stmt.target) ? stmt.target : Expr();
      ExprMap seen;
      for (Expr& index : stmt.indices) index = resolve(index, seen, out);
      for (Expr& operand : stmt.operands) operand = resolve(operand, seen, out);
      visit(std::move(stmt), out);
    }
  }

  void visit(Stmt stmt, Block& out) {
    switch (stmt.kind) {
      case StmtKind::Let: return declare(std::move(stmt), out);
      case StmtKind::Assign: return assign(std::move(stmt), out);
      case StmtKind::If: return branch(std::move(stmt), out);
      case StmtKind::For:
      case StmtKind::Loop: return loop(std::move(stmt), out);
      case StmtKind::Scope:
        stmt.body = nested(std::move(stmt.body));
        for (const Expr target : assignedBy(stmt)) current_.forget(target);
        break;
      case StmtKind::Assert:
        if (stmt.operands[0].is(1)) return;
        break;
      default: break;
    }
    out.push_back(std::move(stmt));
  }

  Expr resolve(Expr expr, ExprMap& seen, Block& out) {
    if (const Expr known = definitions_[expr]) return known;
    if (expr.op() == Op::Variable && expr.isMutable())
      return expr == kept_ ? expr : read(expr, out);
    if (const auto found = seen.find(expr); found != seen.end()) return found->second;
    std::array<Expr, 3> operands;
    const std::size_t count = expr.operands().size();
    for (std::size_t i = 0; i < count; ++i) operands.at(i) = resolve(expr[i], seen, out);
    const Expr result = rebuild(expr, {operands.data(), count});
    if (!expr.isMutable()) return definitions_.set(expr, result);
    return expr.depth() > kShallowDepth ? seen[expr] = result : result;
  }

  /// An integer of unknown value is read through a name of its own, so that a condition on it
  /// still speaks of the index that it later becomes.
  Expr read(Expr variable, Block& out) {
    if (const Expr known = current_[variable]) return known;
    if (!isIntegral(variable.type())) return variable;
    const Expr snapshot = context_.variable(variable.name(), variable.type());
    out.push_back(makeLet(snapshot, variable));
    return current_.set(variable, snapshot);
  }

  /// An immutable expression for `value` that needs no new statement, or null.
  Expr available(Expr value) const {
    if (value.isMutable()) return {};
    const int limit = isIntegral(value.type()) ? kMaxSubstitutedDepth : 1;
    return value.depth() <= limit ? value : computed_[value];
  }

  void define(Stmt let, Block& out) {
    if (const Expr value = let.operands[0]; !value.isMutable()) {
      computed_.set(value, let.results[0]);
      computedLog_.push_back(value);
    }
    out.push_back(std::move(let));
  }

  /// An immutable expression for `value`: itself, an earlier variable, or a new one called `name`.
  Expr bind(const std::string& name, Expr value, bool reorder, Block& out) {
    if (const Expr known = available(value)) return known;
    define(makeLet(context_.variable(name, value.type()), value), out);
    out.back().reorder = reorder;
    return out.back().results[0];
  }

  Expr track(Expr variable, Expr value, bool reorder, Block& out) {
    return current_.set(variable, bind(variable.name(), value, reorder, out));
  }

  void declare(Stmt stmt, Block& out) {
    const Expr variable = stmt.results[0];
    if (variable.isMutable()) {
      stmt.operands[0] = track(variable, stmt.operands[0], std::exchange(stmt.reorder, false), out);
      out.push_back(std::move(stmt));
    } else {
      const Expr known = available(stmt.operands[0]);
      definitions_.set(variable, known ? known : variable);
      if (!known) define(std::move(stmt), out);
    }
  }

  /// A variable that a loop carries keeps its updates as written, so that reductions stay plain.
  void assign(Stmt stmt, Block& out) {
    if (carried_.contains(stmt.target)) {
      current_.forget(stmt.target);
    } else {
      stmt.operands[0] = track(stmt.target, stmt.operands[0], stmt.reorder, out);
    }
    out.push_back(std::move(stmt));
  }

  void branch(Stmt stmt, Block& out) {
    if (const auto known = stmt.operands[0].integer()) {
      return run(std::move(*known != 0 ? stmt.body : stmt.otherwise), out);
    }
    std::array<ExprMap, 2> values;
    stmt.body = nested(std::move(stmt.body), &values[0]);
    stmt.otherwise = nested(std::move(stmt.otherwise), &values[1]);
    if (isSpeculable(stmt.body) && isSpeculable(stmt.otherwise)) {
      return replaceBySelects(std::move(stmt), values, out);
    }
    for (const Expr target : assignedBy(stmt)) current_.forget(target);
    out.push_back(std::move(stmt));
  }

  bool isSpeculable(const Block& block) const {
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Assign) return !carried_.contains(stmt.target);
      return stmt.kind == StmtKind::Let && costOf(stmt.operands[0]) < Cost::Iterated;
    });
  }

  void replaceBySelects(Stmt stmt, const std::array<ExprMap, 2>& values, Block& out) {
    const Expr condition = bind("when", stmt.operands[0], false, out);
    const std::vector<Expr> targets = assignedBy(stmt);
    for (Block* side : {&stmt.body, &stmt.otherwise}) {
      std::erase_if(*side, [](const Stmt& inner) { return inner.kind == StmtKind::Assign; });
      append(out, std::move(*side));
    }
    for (const Expr target : targets) {
      const auto valueIn = [&](const ExprMap& side) {
        const auto found = side.find(target);
        const Expr known = found == side.end() ? current_[target] : found->second;
        return known ? known : target;
      };
      assign(makeAssign(target, select(condition, valueIn(values[0]), valueIn(values[1]))), out);
    }
  }

  void loop(Stmt stmt, Block& out) {
    if (stmt.kind == StmtKind::For && neverRuns(stmt)) return;
    std::vector<Expr> targets = assignedBy(stmt);
    for (const Expr target : targets) current_.forget(target);
    std::erase_if(targets, [&](Expr target) { return !carried_.insert(target).second; });
    stmt.body = nested(std::move(stmt.body));
    for (const Expr target : targets) carried_.erase(target);
    out.push_back(std::move(stmt));
  }

  static bool neverRuns(const Stmt& loop) {
    const Expr begin = loop.operands[0], end = loop.operands[1];
    return select(lt(0, loop.operands[2]), le(end, begin), le(begin, end)).is(1);
  }

  Context& context_;
  ExprTable<Expr> definitions_;  ///< What each immutable expression has become.
  KnownValues current_;
  ExprTable<Expr> computed_;  ///< The variable in scope that already holds a value.
  std::vector<Expr> computedLog_;
  ExprSet carried_;
  /// The carried variable that the present statement updates, and so reads as it is.
  Expr kept_;
};

}  // namespace

void propagateValues(Context& context, Block& block) {
  block = Propagator(context).nested(std::move(block));
}

}  // namespace ndk::ir
