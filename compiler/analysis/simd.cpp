#include "compiler/analysis/simd.h"

#include <algorithm>

#include <optional>
#include <unordered_map>
#include <utility>

namespace ndk::middle {
namespace {

using namespace ir;

constexpr unsigned kNarrowestVectorBits = 128;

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

class Analyser {
 public:
  Analyser(const Function& function, const Stmt& loop) : function_(function), loop_(loop) {}

  SimdForm run() {
    form_.obstacle = examine();
    if (!form_.obstacle) classifyStores();
    return std::move(form_);
  }

 private:
  Obstacle examine() {
    if (const Expr carried = classifyOuterVariables())
      return obstacleAbout(Remark::IndivisibleValue, carried.name());
    form_.varying.insert(loop_.results[0]);
    static_cast<Uniformity&>(form_) =
        analyseUniformity(loop_.body, std::move(form_.varying), Execution::Lockstep);
    if (form_.exitsBlock) return Remark{Remark::FailureLeavesLoop};
    form_.laneBits = laneBits();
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
               (kNarrowestVectorBits / form_.laneBits % stmt.results.size() == 0 &&
                !isComplex(stmt.results[0].type()) && !form_.ownArrays.contains(stmt.array));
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
    // Non-temporal stores start where memory is aligned, which must not decide the order of a float
    // sum.
    const auto isFloatSum = [](const SimdForm::Reduction& sum) {
      return isFloat(sum.combine.result);
    };
    const bool mayBypassCache = std::ranges::none_of(form_.reductions, isFloatSum);
    ExprSet declared;
    for (const Stmt& stmt : loop_.body) {
      declared.insert(stmt.results.begin(), stmt.results.end());
      if (stmt.kind != StmtKind::Store || form_.ownArrays.contains(stmt.array) ||
          stmt.indices[0].isMutable() || mentionsAny(stmt.indices[0], declared)) {
        continue;
      }
      form_.plainStores.push_back(&stmt);
      if (stmt.isNonTemporal && mayBypassCache) form_.nonTemporal.push_back(&stmt);
    }
    form_.mayRepeat = form_.reductions.empty() &&
                      !anyStmt(loop_.body, [&](const Stmt& stmt) { return isUpdate(stmt); });
  }

  /// True of a store to an array that the loop also loads from, and that the lanes share.
  bool isUpdate(const Stmt& store) const {
    const auto reads = [&](const Stmt& load) {
      return load.kind == StmtKind::Load && load.array == store.array;
    };
    return store.kind == StmtKind::Store && !form_.ownArrays.contains(store.array) &&
           anyStmt(loop_.body, reads);
  }

  /// Gives one that has no vector form, or null.
  Expr classifyOuterVariables() {
    const std::vector<Expr> outer = assignedBy(loop_);
    form_.varying.insert(outer.begin(), outer.end());
    const std::vector<Expr> cells = failureRecordOf(function_);
    for (const Expr cell : cells) {
      if (form_.varies(cell)) form_.record.push_back(cell);
    }
    if (!form_.record.empty() && form_.record[0] != cells[0]) return form_.record[0];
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
    form_.reductions.push_back({variable, *shared});
    return true;
  }

  /// An array of which all lanes write one element, and which they also read.
  ArrayId sharedElement() const {
    ArrayId found = ArrayId::None;
    forEachStmt(loop_.body, [&](const Stmt& stmt) {
      if (isUpdate(stmt) && !form_.varies(stmt.indices[0])) found = stmt.array;
    });
    return found;
  }

  /// Indices, which are 64 bits wide, seldom reach a vector, so the data decide.
  unsigned laneBits() {
    int widest = 0;
    form_.narrowestAccess = sizeOf(Type::Complex128);
    ExprSet seen;
    const auto measure = [&](Expr node) {
      if (form_.varies(node)) widest = std::max(widest, sizeOf(node.type()));
    };
    forEachStmt(loop_.body, [&](const Stmt& stmt) {
      for (const Expr operand : stmt.operands) forEachNode(operand, seen, measure);
      if (!stmt.isAccess() || !form_.varies(stmt.indices[0])) return;
      const int bytes = sizeOf(partOf(function_[stmt.array].type));
      form_.narrowestAccess = std::min(form_.narrowestAccess, bytes);
      widest = std::max(widest, bytes);
    });
    if (widest == 1 || widest == 2) return 8 * widest;
    const auto has = [&](Type type) {
      return std::ranges::any_of(form_.varying, [&](Expr node) { return node.type() == type; });
    };
    return !has(Type::Float64) && (has(Type::Float32) || form_.narrowestAccess <= 4) ? 32 : 64;
  }

  const Function& function_;
  const Stmt& loop_;
  SimdForm form_;
};

}  // namespace

SimdForm analyseSimd(const Function& function, const Stmt& loop) {
  return Analyser(function, loop).run();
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
