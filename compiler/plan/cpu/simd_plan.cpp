#include "compiler/plan/cpu/simd_plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kMostVectors = 8;
constexpr unsigned kMostLanes = 128;
constexpr std::int64_t kMostOwnBytes = 64 << 10;
/// Beyond this many nodes, vector code takes seconds to compile.
constexpr int kLargest = 4000;

/// True of `target = complex(real(target) + a, imag(target) + b)`.
bool isComplexSum(const Stmt& stmt) {
  const auto adds = [&](Expr sum, Op part) {
    return sum.op() == Op::Add && sum[0].op() == part && sum[0][0] == stmt.target &&
           !mentions(sum[1], stmt.target);
  };
  const Expr value = stmt.operands[0];
  return value.op() == Op::Complex && adds(value[0], Op::Real) && adds(value[1], Op::Imag);
}

/// The operation that merges partial results, or their parts, if `stmt` folds a value into its
/// target.
std::optional<Operation> combineOf(const Stmt& stmt, bool strict) {
  const Expr target = stmt.target;
  const Expr value = stmt.operands[0];
  if (stmt.reorder && !strict && isComplexSum(stmt))
    return Operation{Op::Add, partOf(target.type()), partOf(target.type())};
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

  SimdPlan plan(unsigned vectorBits) {
    plan_.obstacle = examine(vectorBits);
    if (!plan_.obstacle) classifyStores();
    return std::move(plan_);
  }

 private:
  /// Gives the obstacle, if there is one.
  Obstacle examine(unsigned vectorBits) {
    if (const Expr carried = classifyOuterVariables())
      return obstacleAbout(Remark::IndivisibleValue, carried.name());
    plan_.varying.insert(loop_.results[0]);
    for (std::size_t known = 0; known != facts() && plan_.varying.size() <= kLargest;) {
      known = facts();
      seen_.clear();
      visit(loop_.body, 0);
    }
    plan_.size = static_cast<int>(plan_.varying.size());
    if (plan_.size > kLargest) return Remark{Remark::LongCode};
    if (leavesLoop_) return Remark{Remark::FailureLeavesLoop};
    const unsigned fewest = vectorBits / laneBits();
    plan_.lanes = fewest * std::bit_floor<unsigned>(std::clamp(loop_.unroll, 1, kMostVectors));
    while (plan_.lanes > fewest && (plan_.lanes > kMostLanes || !ownArraysFit())) plan_.lanes /= 2;
    if (!ownArraysFit()) return Remark{Remark::LargeLocals};
    if (anyStmt(loop_.body, [&](const Stmt& stmt) { return !hasVectorForm(stmt); }))
      return Remark{Remark::NoVectorForm};
    if (const ArrayId shared = sharedElement(); shared != ArrayId::None)
      return obstacleAbout(Remark::UniformUpdate, function_[shared].name);
    return {};
  }

  bool hasVectorForm(const Stmt& stmt) const {
    switch (stmt.kind) {
      case StmtKind::Load:
        return stmt.results.size() == 1 ||
               (plan_.lanes % stmt.results.size() == 0 && !isComplex(stmt.results[0].type()) &&
                !plan_.ownArrays.contains(stmt.array));
      case StmtKind::Store: return stmt.operands.size() == 1;
      case StmtKind::Let:
      case StmtKind::Assign:
      case StmtKind::Prefetch:
      case StmtKind::Allocate:
      case StmtKind::If:
      case StmtKind::For:
      case StmtKind::Loop:
      case StmtKind::Scope:
      case StmtKind::Exit: return true;
      default: return false;
    }
  }

  void classifyStores() {
    // Streams start where memory is aligned, which must not decide the order of a float sum.
    const auto rounds = [](const SimdPlan::Reduction& sum) { return isFloat(sum.combine.result); };
    const bool mayStream = std::ranges::none_of(plan_.reductions, rounds);
    ExprSet declared;
    for (const Stmt& stmt : loop_.body) {
      declared.insert(stmt.results.begin(), stmt.results.end());
      if (stmt.kind != StmtKind::Store || plan_.ownArrays.contains(stmt.array) ||
          stmt.indices[0].isMutable() || mentionsAny(stmt.indices[0], declared)) {
        continue;
      }
      plan_.plainStores.push_back(&stmt);
      if (stmt.isNonTemporal && mayStream) plan_.streamed.push_back(&stmt);
    }
    plan_.mayRepeat = plan_.reductions.empty() &&
                      !anyStmt(loop_.body, [&](const Stmt& stmt) { return isUpdate(stmt); });
  }

  /// True of a store to an array that the loop also loads from, and that the lanes share.
  bool isUpdate(const Stmt& store) const {
    const auto reads = [&](const Stmt& load) {
      return load.kind == StmtKind::Load && load.array == store.array;
    };
    return store.kind == StmtKind::Store && !plan_.ownArrays.contains(store.array) &&
           anyStmt(loop_.body, reads);
  }

  std::size_t facts() const {
    return plan_.varying.size() + plan_.masked.size() + plan_.divergentScopes.size();
  }

  /// Gives one that has no vector form, or null.
  Expr classifyOuterVariables() {
    const std::vector<Expr> outer = assignedBy(loop_);
    plan_.varying.insert(outer.begin(), outer.end());
    const std::vector<Expr> cells = failureRecordOf(function_);
    for (const Expr cell : cells) {
      if (plan_.varies(cell)) plan_.record.push_back(cell);
    }
    if (!plan_.record.empty() && plan_.record[0] != cells[0]) return plan_.record[0];
    for (const Expr variable : outer) {
      if (std::ranges::count(cells, variable) == 0 && !addReduction(variable)) return variable;
    }
    return {};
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
          if (varies || plan_.ownArrays.contains(stmt.array))
            plan_.varying.insert(stmt.results.begin(), stmt.results.end());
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

  /// An array of which all lanes write one element, and which they also read.
  ArrayId sharedElement() const {
    ArrayId found = ArrayId::None;
    forEachStmt(loop_.body, [&](const Stmt& stmt) {
      if (isUpdate(stmt) && !plan_.varies(stmt.indices[0])) found = stmt.array;
    });
    return found;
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
  unsigned laneBits() {
    int widest = 0;
    plan_.narrowestAccess = sizeOf(Type::Complex128);
    ExprSet seen;
    const auto measure = [&](Expr node) {
      if (plan_.varies(node)) widest = std::max(widest, sizeOf(node.type()));
    };
    forEachStmt(loop_.body, [&](const Stmt& stmt) {
      for (const Expr operand : stmt.operands) forEachNode(operand, seen, measure);
      if (!stmt.isAccess() || !plan_.varies(stmt.indices[0])) return;
      const int bytes = sizeOf(partOf(function_[stmt.array].type));
      plan_.narrowestAccess = std::min(plan_.narrowestAccess, bytes);
      widest = std::max(widest, bytes);
    });
    if (widest == 1 || widest == 2) return 8 * widest;
    const auto has = [&](Type type) {
      return std::ranges::any_of(plan_.varying, [&](Expr node) { return node.type() == type; });
    };
    return !has(Type::Float64) && (has(Type::Float32) || plan_.narrowestAccess <= 4) ? 32 : 64;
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

bool wantsVectors(const Stmt& stmt) { return stmt.isVectorLoop() && stmt.operands[2].is(1); }

SimdPlan planSimd(const Function& function, const Stmt& loop, unsigned vectorBits) {
  return Planner(function, loop).plan(vectorBits);
}

std::vector<Expr> failureRecordOf(const Function& function) {
  std::vector<Expr> cells;
  ExprSet seen;
  forEachStmt(function.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Report) return;
    forEachUse(stmt, [&](Expr use) {
      forEachNode(use, seen, [&](Expr node) {
        if (node.op() == Op::Variable && node.isMutable()) cells.push_back(node);
      });
    });
  });
  return cells;
}

}  // namespace ndk::middle
