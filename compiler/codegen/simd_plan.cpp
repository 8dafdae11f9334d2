#include "compiler/codegen/simd_plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

namespace ndk::codegen {
namespace {

using namespace ir;

constexpr int kMostVectors = 8;
constexpr std::int64_t kMostOwnBytes = 64 << 10;
/// Beyond this many nodes, vector code takes seconds to compile.
constexpr int kLargest = 4000;

/// The operation that merges partial results, if `stmt` folds a value into its target.
std::optional<Operation> combineOf(const Stmt& stmt, bool strict) {
  const Expr target = stmt.target;
  const Expr value = stmt.operands[0];
  const auto operands = value.operands();
  const auto reads = [&](Expr operand) { return mentions(operand, target); };
  if (std::ranges::count(operands, target) != 1 || std::ranges::count_if(operands, reads) != 1)
    return std::nullopt;
  const Type type = target.type();
  const Operation same{value.op(), type, type, value.tag()};
  const auto when = [](bool holds, Operation combine) {
    return holds ? std::optional(combine) : std::nullopt;
  };
  const bool reorders = isInteger(type) || (stmt.reorder && !strict);
  switch (value.op()) {
    case Op::Add:
    case Op::Mul: return when(reorders, same);
    case Op::Sub: return when(reorders && value[0] == target, {Op::Add, type, type});
    case Op::Min:
    case Op::Max:
    case Op::And:
    case Op::Or:
    case Op::Xor: return same;
    case Op::Math:
      if (value.function() == MathFunction::Fma)
        return when(reorders && value[2] == target, {Op::Add, type, type});
      return when(value.function() == MathFunction::Fmin || value.function() == MathFunction::Fmax,
                  same);
    default: return std::nullopt;
  }
}

class Planner {
 public:
  Planner(const Function& function, const Stmt& loop) : function_(function), loop_(loop) {}

  std::optional<SimdPlan> plan(unsigned vectorBits) {
    if (anyStmt(loop_.body, hasNoVectorForm) || !classifyOuterVariables()) return std::nullopt;
    plan_.varying.insert(loop_.results[0]);
    for (std::size_t known = 0; known != facts() && plan_.varying.size() <= kLargest;) {
      known = facts();
      seen_.clear();
      visit(loop_.body, 0);
    }
    plan_.size = static_cast<int>(plan_.varying.size());
    const auto vectors = static_cast<unsigned>(std::clamp(loop_.unroll, 1, kMostVectors));
    plan_.lanes = vectorBits / laneBits() * std::bit_floor(vectors);
    if (leavesLoop_ || plan_.size > kLargest || sharesAnElement() || !ownArraysFit())
      return std::nullopt;
    return std::move(plan_);
  }

 private:
  static bool hasNoVectorForm(const Stmt& stmt) {
    switch (stmt.kind) {
      case StmtKind::Load: return stmt.results.size() != 1;
      case StmtKind::Store: return stmt.operands.size() != 1;
      case StmtKind::Let:
      case StmtKind::Assign:
      case StmtKind::Allocate:
      case StmtKind::If:
      case StmtKind::For:
      case StmtKind::Loop:
      case StmtKind::Scope:
      case StmtKind::Exit: return false;
      default: return true;
    }
  }

  std::size_t facts() const {
    return plan_.varying.size() + plan_.masked.size() + plan_.divergentScopes.size();
  }

  /// The variables that a `Report` reads, in the order of its operands.
  std::vector<Expr> failureRecord() const {
    std::vector<Expr> cells;
    ExprSet seen;
    forEachStmt(function_.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Report) return;
      forEachUse(stmt, [&](Expr use) {
        forEachNode(use, seen, [&](Expr node) {
          if (node.op() == Op::Variable && node.isMutable()) cells.push_back(node);
        });
      });
    });
    return cells;
  }

  bool classifyOuterVariables() {
    const std::vector<Expr> outer = assignedBy(loop_);
    plan_.varying.insert(outer.begin(), outer.end());
    const std::vector<Expr> cells = failureRecord();
    for (const Expr cell : cells) {
      if (plan_.varies(cell)) plan_.record.push_back(cell);
    }
    if (!plan_.record.empty() && plan_.record[0] != cells[0]) return false;
    return std::ranges::all_of(outer, [&](Expr variable) {
      return std::ranges::count(cells, variable) != 0 || addReduction(variable);
    });
  }

  bool addReduction(Expr variable) {
    std::optional<Operation> shared;
    const bool fails = anyStmt(loop_.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Assign && stmt.target == variable) {
        const std::optional<Operation> own = combineOf(stmt, function_.strict);
        if (!shared) shared = own;
        return !own || own->op != shared->op || own->tag != shared->tag;
      }
      bool reads = false;
      forEachUse(stmt, [&](Expr use) { reads |= use.isMutable() && mentions(use, variable); });
      return reads;
    });
    if (fails || !shared) return false;
    plan_.reductions.push_back({variable, *shared});
    return true;
  }

  bool usesVarying(const Stmt& stmt) {
    const auto varies = [&](Expr expr) { return plan_.varies(expr); };
    bool any = false;
    forEachUse(stmt, [&](Expr use) {
      forEachNode(use, seen_, [&](Expr node) {
        if (std::ranges::any_of(node.operands(), varies)) plan_.varying.insert(node);
      });
      any |= varies(use);
    });
    return any;
  }

  /// `depth` counts the divergent constructs around `block`.
  void visit(const Block& block, int depth) {
    for (const Stmt& stmt : block) {
      const bool varies = usesVarying(stmt);
      switch (stmt.kind) {
        case StmtKind::Let:
        case StmtKind::Load:
          declaredAt_[stmt.results[0]] = depth;
          if (varies || plan_.ownArrays.contains(stmt.array)) plan_.varying.insert(stmt.results[0]);
          break;
        case StmtKind::Assign: visitAssign(stmt, varies, depth); break;
        case StmtKind::Allocate: plan_.ownArrays.insert(stmt.array); break;
        case StmtKind::Scope: visitScope(stmt, depth); break;
        case StmtKind::Exit: visitExit(stmt, depth); break;
        case StmtKind::For:
          if (plan_.varies(stmt.operands[0]) || plan_.varies(stmt.operands[2]))
            plan_.varying.insert(stmt.results[0]);
          [[fallthrough]];
        default:
          visit(stmt.body, depth + (varies ? 1 : 0));
          visit(stmt.otherwise, depth + (varies ? 1 : 0));
      }
    }
  }

  void visitAssign(const Stmt& stmt, bool varies, int depth) {
    const auto declared = declaredAt_.find(stmt.target);
    const bool sparesLanes = declared == declaredAt_.end() || declared->second < depth;
    if (sparesLanes) plan_.masked.insert(&stmt);
    if (sparesLanes || varies) plan_.varying.insert(stmt.target);
  }

  void visitScope(const Stmt& stmt, int depth) {
    if (plan_.divergentScopes.contains(stmt.label)) ++depth;
    const std::optional<int> outer = std::exchange(scopeDepths_[stmt.label], depth);
    visit(stmt.body, depth);
    scopeDepths_[stmt.label] = outer;
  }

  void visitExit(const Stmt& stmt, int depth) {
    const std::optional<int> scope = scopeDepths_[stmt.label];
    leavesLoop_ |= !scope;
    if (scope.value_or(depth) == depth) return;
    plan_.masked.insert(&stmt);
    plan_.divergentScopes.insert(stmt.label);
  }

  /// Whether all lanes write one element of an array that they also read.
  bool sharesAnElement() const {
    return anyStmt(loop_.body, [&](const Stmt& store) {
      return store.kind == StmtKind::Store && !plan_.varies(store.indices[0]) &&
             !plan_.ownArrays.contains(store.array) && anyStmt(loop_.body, [&](const Stmt& load) {
               return load.kind == StmtKind::Load && load.array == store.array;
             });
    });
  }

  bool ownArraysFit() const {
    std::int64_t total = 0;
    for (const ArrayId id : plan_.ownArrays) {
      std::int64_t bytes = std::int64_t{sizeOf(function_[id].type)} * plan_.lanes;
      for (const Expr dim : function_[id].shape) bytes *= dim.integer().value_or(0);
      total += bytes;
    }
    return total <= kMostOwnBytes;
  }

  /// Indices, which are 64 bits wide, seldom reach a vector, so the data decide.
  unsigned laneBits() const {
    const auto has = [&](Type type) {
      return std::ranges::any_of(plan_.varying, [&](Expr node) { return node.type() == type; });
    };
    const bool movesNarrowData = anyStmt(loop_.body, [&](const Stmt& stmt) {
      return stmt.isAccess() && sizeOf(function_[stmt.array].type) <= 4;
    });
    return !has(Type::Float64) && (has(Type::Float32) || movesNarrowData) ? 32 : 64;
  }

  const Function& function_;
  const Stmt& loop_;
  SimdPlan plan_;
  ExprSet seen_;
  std::unordered_map<Expr, int> declaredAt_;
  std::map<int, std::optional<int>> scopeDepths_;
  bool leavesLoop_ = false;
};

}  // namespace

std::optional<SimdPlan> planSimd(const Function& function, const Stmt& loop, unsigned vectorBits) {
  if (loop.kind != StmtKind::For || !loop.acrossItems || !loop.operands[2].is(1))
    return std::nullopt;
  return Planner(function, loop).plan(vectorBits);
}

}  // namespace ndk::codegen
