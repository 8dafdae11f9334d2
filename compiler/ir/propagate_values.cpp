#include <algorithm>

#include "compiler/ir/cost.h"
#include "compiler/ir/simplify.h"
#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

constexpr int kMaxSubstitutedDepth = 48;

class Propagator {
 public:
  explicit Propagator(Context& context) : context_(context) {}

  /// What is learnt inside a block is forgotten after it, except through `valuesAtEnd`.
  Block nested(Block block, ExprMap* valuesAtEnd = nullptr) {
    ExprMap before = current_;
    const std::size_t mark = computedLog_.size();
    Block out;
    run(std::move(block), out);
    for (; computedLog_.size() > mark; computedLog_.pop_back())
      computed_.erase(computedLog_.back());
    if (valuesAtEnd != nullptr) *valuesAtEnd = std::move(current_);
    current_ = std::move(before);
    return out;
  }

 private:
  void run(Block block, Block& out) {
    for (Stmt& stmt : block) {
      if (!out.empty() && out.back().kind == StmtKind::Exit) return;
      const Expr kept = stmt.target && carried_.contains(stmt.target) ? stmt.target : Expr();
      ExprMap seen;
      if (kept) seen[kept] = kept;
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
        for (const Expr target : assignedBy(stmt)) current_.erase(target);
        break;
      case StmtKind::Assert:
        if (stmt.operands[0].is(1)) return;
        break;
      default: break;
    }
    out.push_back(std::move(stmt));
  }

  Expr resolve(Expr expr, ExprMap& seen, Block& out) {
    ExprMap& memo = expr.isMutable() ? seen : definitions_;
    if (const auto found = memo.find(expr); found != memo.end()) return found->second;
    if (expr.op() == Op::Variable && expr.isMutable()) return read(expr, out);
    std::array<Expr, 3> operands;
    const std::size_t count = expr.operands().size();
    for (std::size_t i = 0; i < count; ++i) operands.at(i) = resolve(expr[i], seen, out);
    return memo[expr] = rebuild(expr, {operands.data(), count});
  }

  /// An integer of unknown value is read through a name of its own, so that a condition on it
  /// still speaks of the index that it later becomes.
  Expr read(Expr variable, Block& out) {
    if (const auto found = current_.find(variable); found != current_.end()) return found->second;
    if (!isIntegral(variable.type())) return variable;
    const Expr snapshot = context_.variable(variable.name(), variable.type());
    out.push_back(makeLet(snapshot, variable));
    return current_[variable] = snapshot;
  }

  /// An immutable expression for `value`: itself, an earlier variable, or else `name`, declared
  /// now.
  Expr bind(Expr name, Expr value, bool reorder, Block& out) {
    if (!value.isMutable()) {
      const int limit = isIntegral(value.type()) ? kMaxSubstitutedDepth : 1;
      if (value.depth() <= limit) return value;
      const auto [found, isNew] = computed_.emplace(value, name);
      if (!isNew) return found->second;
      computedLog_.push_back(value);
    }
    out.push_back(makeLet(name, value));
    out.back().reorder = reorder;
    return name;
  }

  Expr track(Expr variable, Expr value, bool reorder, Block& out) {
    const Expr name = context_.variable(variable.name(), variable.type());
    return current_[variable] = bind(name, value, reorder, out);
  }

  void declare(Stmt stmt, Block& out) {
    const Expr variable = stmt.results[0];
    if (variable.isMutable()) {
      const Expr value = track(variable, stmt.operands[0], stmt.reorder, out);
      out.push_back(makeLet(variable, value));
    } else {
      definitions_[variable] = bind(variable, stmt.operands[0], stmt.reorder, out);
    }
  }

  /// A variable that a loop carries keeps its updates as written, so that reductions stay plain.
  void assign(Stmt stmt, Block& out) {
    if (carried_.contains(stmt.target)) {
      current_.erase(stmt.target);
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
    for (const Expr target : assignedBy(stmt)) current_.erase(target);
    out.push_back(std::move(stmt));
  }

  bool isSpeculable(const Block& block) const {
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Assign) return !carried_.contains(stmt.target);
      return stmt.kind == StmtKind::Let && costOf(stmt.operands[0]) < Cost::Iterated;
    });
  }

  void replaceBySelects(Stmt stmt, const std::array<ExprMap, 2>& values, Block& out) {
    const Expr condition =
        bind(context_.variable("when", Type::Bool), stmt.operands[0], false, out);
    const std::vector<Expr> targets = assignedBy(stmt);
    for (Block* side : {&stmt.body, &stmt.otherwise}) {
      std::erase_if(*side, [](const Stmt& inner) { return inner.kind == StmtKind::Assign; });
      append(out, std::move(*side));
    }
    for (const Expr target : targets) {
      const auto valueIn = [&](const ExprMap& side) {
        const auto found = side.find(target);
        return found == side.end() ? target : found->second;
      };
      assign(makeAssign(target, select(condition, valueIn(values[0]), valueIn(values[1]))), out);
    }
  }

  void loop(Stmt stmt, Block& out) {
    if (stmt.kind == StmtKind::For && neverRuns(stmt)) return;
    std::vector<Expr> targets = assignedBy(stmt);
    for (const Expr target : targets) current_.erase(target);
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
  ExprMap definitions_;  ///< What each immutable expression has become.
  ExprMap current_;      ///< The known values of mutable variables.
  ExprMap computed_;     ///< The variable in scope that already holds a value.
  std::vector<Expr> computedLog_;
  ExprSet carried_;
};

}  // namespace

void propagateValues(Context& context, Block& block) {
  block = Propagator(context).nested(std::move(block));
}

}  // namespace ndk::ir
