#include "compiler/partition/keep_on_host.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/safety/host.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Deeper values stay where they are, so that putting them in place of their uses makes no
/// expression much deeper.
constexpr int kDeepestRecomputed = 16;

Expr variableSetBy(const Stmt& stmt) {
  return stmt.kind == StmtKind::Let ? stmt.results[0] : stmt.target;
}

class Keeper {
 public:
  Keeper(Workspace& work, Partition& partition)
      : work_(work),
        partition_(partition),
        kept_(partition.hostVariables),
        host_(partition.kernel) {}

  void run() {
    Block& body = partition_.kernel.body;
    findHostVariables();
    recomputeIn(body);
    substitute(body, recomputed_);
    forEachHostBlock(body, [&](Block& block) {
      Block out;
      for (Stmt& stmt : block)
        isScalarPart(stmt) ? extractFrom(std::move(stmt.body), out)
                           : fetchFor(std::move(stmt), out);
      block = std::move(out);
    });
  }

 private:
  bool isHostValue(Expr expr) {
    ExprSet seen;
    ExprMap leaves;
    forEachNode(expr, seen, [&](Expr node) {
      if (kept_.contains(node)) leaves[node] = work_.context.integer(0, node.type());
    });
    return static_cast<bool>(host_.asInKernel(expr, leaves));
  }

  /// Starts from all that only the outermost statements of parts set, and drops those that need
  /// the device until none is left.
  void findHostVariables() {
    std::vector<const Stmt*> settings;
    ExprSet nested;
    forEachHostBlock(partition_.kernel.body, [&](Block& block) {
      for (const Stmt& stmt : block) {
        if (stmt.kind == StmtKind::For) kept_.insert(stmt.results[0]);
        for (const Stmt& inner :
             isScalarPart(stmt) ? std::span(stmt.body) : std::span<const Stmt>()) {
          if (variableSetBy(inner)) settings.push_back(&inner);
          nested.merge(declaredIn(inner.body));
          nested.merge(declaredIn(inner.otherwise));
        }
      }
    });
    for (const Stmt* stmt : settings) {
      if (!nested.contains(variableSetBy(*stmt))) kept_.insert(variableSetBy(*stmt));
    }
    const auto drops = [&](const Stmt* stmt) {
      return kept_.contains(variableSetBy(*stmt)) && !isHostValue(stmt->operands[0]) &&
             kept_.erase(variableSetBy(*stmt)) != 0;
    };
    while (std::ranges::count_if(settings, drops) != 0) continue;
  }

  void recomputeIn(Block& block) {
    const auto isRecomputed = [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Let || stmt.results[0].isMutable()) return false;
      const Expr value = substitute(stmt.operands[0], recomputed_);
      const auto isOnDevice = [&](Expr node) {
        return node.op() == Op::Variable && !kept_.contains(node);
      };
      if (value.isMutable() || value.depth() > kDeepestRecomputed || anyNode(value, isOnDevice))
        return false;
      recomputed_[stmt.results[0]] = value;
      return true;
    };
    for (Stmt& stmt : block) {
      if (isScalarPart(stmt)) std::erase_if(stmt.body, isRecomputed);
      if (stmt.kind == StmtKind::Part) continue;
      recomputeIn(stmt.body);
      recomputeIn(stmt.otherwise);
    }
  }

  /// The host's statements go ahead of the part, which ends early only if it reads an old value.
  void extractFrom(Block code, Block& out) {
    Block rest;
    for (Stmt& stmt : code) {
      const Expr variable = variableSetBy(stmt);
      if (!variable || !kept_.contains(variable)) {
        rest.push_back(std::move(stmt));
        continue;
      }
      const auto reads = [&](const Stmt& earlier) { return usesAny(earlier, {variable}); };
      if (stmt.target && anyStmt(rest, reads))
        out.push_back(makeScalarPart(std::exchange(rest, {})));
      out.push_back(std::move(stmt));
    }
    if (!rest.empty()) out.push_back(makeScalarPart(std::move(rest)));
  }

  /// A CPU reads the bounds of a nest too, since that costs it nothing.
  void fetchFor(Stmt stmt, Block& out) {
    Block stores, loads;
    const auto fetch = [&](Stmt& user) {
      for (Expr& operand : user.operands) {
        if (isHostValue(operand)) continue;
        const ArrayId cell = partition_.addBuffer(work_, "test", Type::Int64, {});
        const Expr value = *kept_.insert(work_.newIndex("test")).first;
        stores.push_back(makeStore(partition_.element(work_, cell), convert(operand, Type::Int64)));
        loads.push_back(makeLoad(value, partition_.element(work_, cell)));
        operand = convert(value, operand.type());
      }
    };
    fetch(stmt);
    if (!work_.isGpu()) forEachLaunchAxis(work_, partition_.kernel, stmt, fetch);
    if (!stores.empty() && (out.empty() || !isScalarPart(out.back())))
      out.push_back(makeScalarPart({}));
    if (!stores.empty()) append(out.back().body, std::move(stores));
    append(out, std::move(loads));
    out.push_back(std::move(stmt));
  }

  Workspace& work_;
  Partition& partition_;
  ExprSet& kept_;
  safety::Host host_;
  ExprMap recomputed_;
};

}  // namespace

void keepOnHost(Workspace& work, Partition& partition) { Keeper(work, partition).run(); }

}  // namespace ndk::middle
