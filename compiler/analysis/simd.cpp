#include "compiler/analysis/simd.h"

#include <algorithm>

#include <optional>
#include <unordered_map>
#include <utility>

namespace ndk::middle {
namespace {

using namespace ir;

constexpr unsigned kNarrowestVectorBits = 128;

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
    const auto isFloatSum = [](const Reducer& sum) { return isFloat(partOf(sum.variable.type())); };
    const bool mayBypassCache = std::ranges::none_of(form_.reducers, isFloatSum);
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
    form_.mayRepeat = form_.reducers.empty() &&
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
      if (std::ranges::count(cells, variable) == 0 && !addReducer(variable)) return variable;
    }
    return {};
  }

  bool addReducer(Expr variable) {
    std::optional<Combine> shared;
    const bool fails = anyStmt(loop_.body, [&](const Stmt& stmt) {
      if (stmt.target != variable) {
        bool reads = false;
        forEachUse(stmt, [&](Expr use) { reads |= use.isMutable() && mentions(use, variable); });
        return reads;
      }
      const std::optional<Update> update = updateOf(stmt);
      if (!update || shared.value_or(update->combine) != update->combine) return true;
      shared = update->combine;
      return dependsOnOrder(*shared, variable.type()) && (!stmt.reorder || function_.strict);
    });
    if (!fails) form_.reducers.push_back({variable, *shared});
    return !fails;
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
