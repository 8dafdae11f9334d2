#include "compiler/product/split_items.h"

#include <map>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/product/find_product.h"
#include "compiler/product/sum_nests.h"
#include "compiler/product/tiling.h"
#include "compiler/transform/place_locals.h"
#include "compiler/transform/privatise_nests.h"
#include "compiler/transform/promote_updates.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A block makes a smaller product faster from its own shared memory.
constexpr int kFewestTerms = 1 << 17;
constexpr std::int64_t kMostBufferBytes = std::int64_t{2} << 30;
constexpr std::size_t kMostStages = 24;

/// The variables that `code` reads and does not declare, in order.
std::vector<Expr> inputsOf(const Block& code) {
  std::vector<Expr> inputs;
  ExprSet seen;
  forEachStmt(code, [&](const Stmt& stmt) {
    const auto visit = [&](Expr use) {
      forEachNode(use, seen, [&](Expr node) {
        if (node.op() == Op::Variable) inputs.push_back(node);
      });
    };
    forEachUse(stmt, visit);
    if (stmt.target) visit(stmt.target);
    seen.insert(stmt.results.begin(), stmt.results.end());
  });
  return inputs;
}

/// The statements from `begin` up to `end`, after a repeat of those that they need.
std::optional<Block> pieceOf(const Block& body, std::size_t begin, std::size_t end) {
  const Block own = slice(body, begin, end);
  std::optional<Block> code = sliceOf(slice(body, 0, begin), inputsOf(own), {}, {});
  if (!code) return std::nullopt;
  const ExprSet repeated = declaredIn(*code);
  for (std::size_t k = 0; k < begin; ++k) {
    const auto isRepeated = [&](Expr variable) { return repeated.contains(variable); };
    const Stmt later = makeLoop(slice(body, k, end));
    if (std::ranges::any_of(declaredIn({body[k]}), isRepeated) &&
        !isRepeatable({&body[k], 1}, later))
      return std::nullopt;
  }
  append(*code, own);
  return code;
}

/// One for each long loop, and for each run of other statements that has an effect.
std::optional<std::vector<Block>> piecesOf(const Block& body) {
  std::vector<Block> pieces;
  for (std::size_t begin = 0, end = 1; begin < body.size(); begin = end++) {
    while (end < body.size() && !hasLongLoop(body[begin]) && !hasLongLoop(body[end])) ++end;
    if (!isObservable(slice(body, begin, end))) continue;
    const std::optional<Block> piece = pieceOf(body, begin, end);
    if (!piece) return std::nullopt;
    pieces.push_back(*piece);
  }
  return pieces;
}

/// Leaves a loop that clears each local which needs that, in place of its `Allocate`.
Block withoutAllocations(Workspace& work, const Block& body, std::vector<ArrayId>& locals) {
  Block out;
  for (const Stmt& stmt : body) {
    if (stmt.kind != StmtKind::Allocate) {
      out.push_back(stmt);
      continue;
    }
    const Array& local = work[locals.emplace_back(stmt.array)];
    if (!needsZeros(work, stmt)) continue;
    std::vector<Expr> indices;
    while (indices.size() < local.shape.size()) indices.push_back(work.newIndex("k"));
    Stmt clear = makeStore({stmt.array, indices}, work.context.integer(0, local.type));
    for (std::size_t dim = indices.size(); dim-- > 0;)
      clear = makeFor(indices[dim], work.integer(0), local.shape[dim], work.integer(1),
                      {std::move(clear)});
    out.push_back(std::move(clear));
  }
  return out;
}

bool isLargeProduct(Workspace& work, const Stage& stage) {
  return work.asTrial([&] {
    const std::optional<Product> product = findProduct(work, withSumsInVariables(work, stage));
    return product && isWorthTiling(work, *product) &&
           (work.tuned("products", -1) > 0 ||
            work.assume.prefer(le(kFewestTerms, work.itemCount(product->sides[kRows]) *
                                                    work.itemCount(product->sides[kColumns]) *
                                                    work.itemCount(product->depth))));
  });
}

/// A check goes on naming the local, whose shape it reports.
void moveToBuffer(Workspace& work, ArrayId id, std::vector<Stage>& stages) {
  const Array local = work[id];
  std::vector<Expr> item, shape;
  for (const auto& [index, extent] : stages[0].axes) {
    item.push_back(index);
    shape.push_back(extent);
  }
  shape.insert(shape.end(), local.shape.begin(), local.shape.end());
  const ArrayId buffer = work.addArray(local.name, local.type, Space::Temporary, shape);
  for (Stage& stage : stages) {
    forEachStmt(stage.body, [&](Stmt& stmt) {
      if (!stmt.isAccess() || stmt.array != id) return;
      stmt.array = buffer;
      stmt.indices.insert(stmt.indices.begin(), item.begin(), item.end());
    });
  }
}

}  // namespace

Stage withSumsInVariables(Workspace& work, Stage stage) {
  privatiseNests(work, stage);
  promoteUpdates(work, stage);
  return stage;
}

std::vector<Stage> splitItems(Workspace& work, const Stage& stage) {
  std::vector<ArrayId> locals;
  const auto pieces = piecesOf(withoutAllocations(work, stage.body, locals));
  if (!pieces || pieces->size() < 2 || pieces->size() > kMostStages) return {};
  std::vector<Stage> stages;
  for (const Block& piece : *pieces)
    stages.push_back({stage.axes, freshCopy(work.context, piece), stage.when});
  const auto isLarge = [&](Stage trial) {
    return work.asTrial([&] {
      std::vector<Stage> alone{std::move(trial)};
      for (const ArrayId id : locals) moveToBuffer(work, id, alone);
      return isLargeProduct(work, alone[0]);
    });
  };
  Expr bytes = work.integer(0);
  for (const ArrayId id : locals) bytes = bytes + bytesOf(work.context, work[id]);
  if (std::ranges::none_of(stages, isLarge) ||
      !work.assume.require(le(bytes * work.itemCount(stage.axes), kMostBufferBytes)))
    return {};
  for (const ArrayId id : locals) moveToBuffer(work, id, stages);
  for (Stage& each : stages) simplify(work, each.body);
  work.remark({Remark::StageForEachNest});
  return stages;
}

}  // namespace ndk::middle
