#include "compiler/partition/inline_producers.h"

#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/partition/flat_nest.h"

namespace ndk::middle {
namespace {

using namespace ir;

using safety::Settlement;

/// For each item of a consumer, in all its copies of the producer. About so many take no longer
/// than storing an element and loading it again.
constexpr int kMostGpuOperations = 96;
constexpr int kMostCpuOperations = 32;
/// Bounds how far chains of producers make a consumer grow.
constexpr int kMostStatements = 160;

/// A nest whose items compute one element each, of a whole array, and do nothing else.
struct Producer {
  std::vector<Expr> indices;
  Block code;
  Expr value;
};

std::optional<Producer> asProducer(Workspace& work, const Kernel& kernel, Stmt& part,
                                   ArrayId array) {
  const std::optional<FlatNest> nest =
      isNestPart(part) ? asFlatNest(work, kernel, part.body.back()) : std::nullopt;
  const std::vector<Expr>& shape = kernel[array].shape;
  if (!nest || nest->item().empty() || nest->axes.size() != shape.size() || mayFail(work, part))
    return std::nullopt;
  const Stmt& store = nest->item().back();
  if (store.kind != StmtKind::Store || store.array != array) return std::nullopt;
  const Producer producer{
      store.indices, {nest->item().begin(), nest->item().end() - 1}, store.operands[0]};
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const Stmt& axis = *nest->axes[dim];
    if (!axis.operands[0].is(0) || !axis.operands[2].is(1) || axis.operands[1] != shape[dim] ||
        axis.results[0] != store.indices[dim])
      return std::nullopt;
  }
  const ExprSet own = declaredIn(producer.code);
  const auto mayChange = [&](Expr node) {
    return node.op() == Op::Variable && node.isMutable() && !own.contains(node);
  };
  const bool isImpure = anyStmt(nest->item(), [&](const Stmt& stmt) {
    bool isFound = &stmt != &store &&
                   (stmt.isWrite() || stmt.kind == StmtKind::Allocate || stmt.array == array);
    forEachUse(stmt, [&](Expr use) { isFound |= anyNode(use, mayChange); });
    return isFound;
  });
  return isImpure ? std::nullopt : std::optional(producer);
}

/// Left to itself, a back end might fuse a product with a sum in one copy and not in another.
void pinRounding(Producer& producer) {
  Rewriter pinned([](Expr node) {
    return node.op() == Op::Mul && isFloat(node.type())
               ? math(MathFunction::Product, node.operands())
               : node;
  });
  mapUses(producer.code, [&](Expr use) { return pinned(use); });
  producer.value = pinned(producer.value);
}

class Inliner {
 public:
  Inliner(Workspace& work, Partition& partition)
      : work_(work), partition_(partition), kernel_(partition.kernel) {}

  void run(Block& block) {
    std::vector<Stmt> allocations;
    for (const Stmt& part : block) {
      if (isScalarPart(part))
        std::ranges::copy_if(part.body, std::back_inserter(allocations),
                             [](const Stmt& stmt) { return stmt.kind == StmtKind::Allocate; });
    }
    for (const Stmt& allocation : allocations) {
      if (!kernel_[allocation.array].shape.empty() && tryToInline(block, allocation.array))
        work_.remark({Remark::Recomputed, allocation.site, kernel_[allocation.array].name});
    }
  }

 private:
  bool tryToInline(Block& block, ArrayId array) {
    const auto accesses = [&](const Stmt& stmt) { return stmt.isAccess() && stmt.array == array; };
    std::vector<Stmt*> users;
    for (Stmt& stmt : block) {
      if (anyStmt(stmt, accesses)) users.push_back(&stmt);
    }
    std::optional<Producer> producer =
        users.size() > 1 ? asProducer(work_, kernel_, *users[0], array) : std::nullopt;
    if (!producer) return false;
    const std::span consumers = std::span(users).subspan(1);
    const auto changesInput = [&](const Stmt& stmt) {
      return anyStmt(stmt, [&](const Stmt& inner) {
        return inner.isWrite() && arraysLoaded(producer->code).contains(inner.array);
      });
    };
    const int copies = copiesFor(*producer, consumers, array);
    if (copies == 0 || std::any_of(users[0] + 1, users.back() + 1, changesInput) ||
        !movesLess(*producer, consumers, array))
      return false;
    if (copies > 1) pinRounding(*producer);
    for (Stmt* consumer : consumers) replaceLoads(consumer->body, array, *producer);
    block.erase(block.begin() + (users[0] - block.data()));
    for (Stmt& part : block) {
      if (isScalarPart(part))
        std::erase_if(part.body, [&](const Stmt& stmt) { return stmt.array == array; });
    }
    return true;
  }

  /// How often an element would be computed; or 0 if some consumer cannot or should not do that.
  int copiesFor(const Producer& producer, std::span<Stmt*> consumers, ArrayId array) {
    Block code = producer.code;
    code.push_back(makeLet(work_.context.variable("value", producer.value.type()), producer.value));
    const int each = operationsIn(code) + statementCount(producer.code);
    int total = 0;
    for (const Stmt* consumer : consumers) {
      const std::optional<int> reads =
          isNestPart(*consumer) ? readsPerItem(consumer->body, array, {}) : std::nullopt;
      if (!reads || *reads * each > (work_.isGpu() ? kMostGpuOperations : kMostCpuOperations) ||
          statementCount(consumer->body) + *reads * statementCount(code) > kMostStatements)
        return 0;
      total += *reads;
    }
    return total;
  }

  /// Nothing, unless each iteration of a long loop reads elements of its own. A product would
  /// compute each again and again.
  std::optional<int> readsPerItem(const Block& block, ArrayId array, std::vector<Expr> loops) {
    int reads = 0;
    for (const Stmt& stmt : block) {
      if (!touches(stmt, array)) continue;
      const auto isFollowed = [&](Expr loop) { return mentionsAny(stmt.indices, {loop}); };
      if (stmt.isAccess() && (!isPlainLoad(stmt) || !std::ranges::all_of(loops, isFollowed)))
        return std::nullopt;
      if (stmt.kind == StmtKind::Loop) return std::nullopt;
      const auto trips =
          stmt.isLoop() ? work_.algebra.distance(stmt.operands[1], stmt.operands[0]) : 1;
      const bool isLong = stmt.isLoop() && (!trips || *trips < 1 || *trips > kMostGpuOperations ||
                                            isOverItems(work_, stmt));
      if (isLong) loops.push_back(stmt.results[0]);
      const auto first = readsPerItem(stmt.body, array, loops),
                 second = readsPerItem(stmt.otherwise, array, loops);
      if (isLong) loops.pop_back();
      if (!first || !second || *first + *second > kMostGpuOperations) return std::nullopt;
      reads += stmt.isAccess()
                   ? 1
                   : (*first + *second) * static_cast<int>(isLong ? 1 : trips.value_or(1));
    }
    return reads;
  }

  /// True of a load that cannot fail, of an array that has elements.
  bool isPlainLoad(const Stmt& access) {
    const auto isSafe = [](const safety::IndexFacts& index) {
      return index.settlement != Settlement::InKernel && index.settlement != Settlement::Unchecked;
    };
    const auto isFilled = [&](Expr extent) { return work_.assume.require(lt(0, extent)); };
    const bool hasMode = std::ranges::any_of(kernel_.modesOf(access).boundary,
                                             [](Boundary mode) { return mode != Boundary::None; });
    return access.kind == StmtKind::Load &&
           std::ranges::all_of(work_.facts[access.site].indices, isSafe) &&
           (!hasMode || std::ranges::all_of(kernel_[access.array].shape, isFilled));
  }

  /// Counts the bytes for each element. An array of a lower rank stays in the cache.
  bool movesLess(const Producer& producer, std::span<Stmt*> consumers, ArrayId array) const {
    const auto bytesOfInputs = [&](const std::set<ArrayId>& except) {
      int bytes = 0;
      for (const ArrayId input : arraysLoaded(producer.code)) {
        if (!except.contains(input) && kernel_[input].shape.size() >= producer.indices.size())
          bytes += sizeOf(kernel_[input].type);
      }
      return bytes;
    };
    int inlined = 0;
    for (const Stmt* consumer : consumers) inlined += bytesOfInputs(arraysLoaded(consumer->body));
    // Fusion would spare the first consumer its load.
    return inlined < bytesOfInputs({}) + sizeOf(kernel_[array].type) * std::ssize(consumers);
  }

  void replaceLoads(Block& code, ArrayId array, const Producer& producer) {
    expandStmts(code, [&](Stmt stmt, Block& out) {
      if (stmt.array != array) return out.push_back(std::move(stmt));
      const Modes modes = kernel_.modesOf(stmt);
      ExprMap indices;
      Expr isInRange = work_.context.boolean(true);
      for (std::size_t dim = 0; dim < stmt.indices.size(); ++dim) {
        const Expr index = stmt.indices[dim], extent = kernel_[array].shape[dim];
        const bool isProved = work_.facts[stmt.site].indices[dim].settlement == Settlement::Proved;
        const Boundary mode = isProved ? Boundary::None : modes[dim];
        if (mode == Boundary::Constant) isInRange = isInRange & isInside(index, extent);
        indices[producer.indices[dim]] =
            mode == Boundary::None ? index
                                   : remap(std::max(mode, Boundary::Nearest), index, extent);
      }
      Block copy = producer.code;
      copy.push_back(makeLet(stmt.results[0], producer.value));
      append(out, partition_.copyOf(work_, copy, std::move(indices)));
      const Expr value = out.back().results[0];
      out.push_back(makeLet(stmt.results[0],
                            isInRange.is(1) ? value : select(isInRange, value, modes.outside)));
    });
  }

  Workspace& work_;
  Partition& partition_;
  const Kernel& kernel_;
};

}  // namespace

void inlineProducers(Workspace& work, Partition& partition) {
  if (work.tuned("inline", 1) == 0) return;
  Inliner inliner(work, partition);
  forEachHostBlock(partition.kernel.body, [&](Block& block) { inliner.run(block); });
}

}  // namespace ndk::middle
