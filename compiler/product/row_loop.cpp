#include "compiler/product/row_loop.h"

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/plan/long_sums.h"
#include "compiler/product/bounds.h"
#include "compiler/product/find_product.h"
#include "compiler/product/sum_nests.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kRowsPerBlock = 128;
constexpr int kColumnsPerTile = 64;
/// A thread holds the weights of a tile in registers, beside the sums of two products.
constexpr int kColumnsWithWeights = 32;
constexpr int kMostRegistersOfSums = 160;
constexpr int kOtherRegisters = 72;
constexpr int kMostComputedRegisters = 72;
/// The rows of a factor that are no longer than this stay in shared memory for the whole loop.
constexpr int kMostBytesOfKeptRow = 512;
/// A shorter sum is cheaper to write out than to pass through shared memory.
constexpr int kFewestIterations = 16;
/// With fewer rows for each multiprocessor, it is better that threads share the loop.
constexpr int kFewestRowsPerProcessor = 32;

/// The operand of the product `value` beside the one that passes `test`; or null.
Expr otherOperand(Expr value, const std::function<bool(Expr)>& test) {
  if (value.op() != Op::Mul) return {};
  return test(value[0]) ? value[1] : test(value[1]) ? value[0] : Expr();
}

struct WeightedUpdate {
  Block code;
  Expr weight;
  Expr keep;
  Expr value;
};

std::optional<WeightedUpdate> readWeightedUpdate(const Workspace& work, const Stmt& loop) {
  if (loop.kind != StmtKind::For || loop.body.empty() || !loop.operands[0].is(0) ||
      !loop.operands[1].integer() || !loop.operands[2].is(1) || !assignedBy(loop).empty())
    return std::nullopt;
  ExprMap values;
  WeightedUpdate update{withoutLets(loop.body, values)};
  if (update.code.empty()) return std::nullopt;
  const Stmt last = update.code.back();
  update.code.pop_back();
  const bool adds = isOwnUpdate(last) && last.combine == Combine::Add;
  if ((!adds && last.kind != StmtKind::Store) || work[last.array].space != Space::Local ||
      last.indices != loop.results || isObservable(update.code) ||
      last.operands[0].type() != work[last.array].type || !isFloat(work[last.array].type))
    return std::nullopt;
  const ExprSet changing = changingIn(loop);
  Expr term = adds ? last.operands[0] : Expr();
  const auto isOld = [&](Expr value) {
    return std::ranges::any_of(update.code, [&](const Stmt& load) {
      return load.array == last.array && load.indices == last.indices && load.results[0] == value;
    });
  };
  for (int k = 0; !term && last.operands[0].op() == Op::Add && k < 2; ++k) {
    update.keep = otherOperand(last.operands[0][k], isOld);
    if (update.keep || isOld(last.operands[0][k])) term = last.operands[0][1 - k];
  }
  update.value =
      term ? otherOperand(term, [&](Expr operand) { return !mentionsAny(operand, changing); })
           : Expr();
  if (!update.value || (update.keep && mentionsAny(update.keep, changing))) return std::nullopt;
  update.weight = term[term[0] == update.value ? 1 : 0];
  return update;
}

class Planner {
 public:
  Planner(Workspace& work, const Stage& stage) : work_(work), stage_(stage) {}

  std::optional<RowLoop> run() {
    if (!findLoop() || !isWorthTiling(work_, plan_.product) || !isWorthwhile() ||
        (update_ && !addSecondProduct(*update_)))
      return std::nullopt;
    plan_.tiling = shaped(chooseEngine(work_, plan_.product, false),
                          plan_.second ? kColumnsWithWeights : kColumnsPerTile);
    return chooseDepth() ? std::optional(plan_) : std::nullopt;
  }

 private:
  bool findLoop() {
    const auto holdsLoop = [](const Stmt& stmt) {
      return stmt.kind == StmtKind::For && std::ranges::any_of(stmt.body, hasLongLoop);
    };
    const auto loop = std::ranges::find_if(stage_.body, holdsLoop);
    if (loop == stage_.body.end() || stage_.axes.empty() || !loop->reorder) return false;
    plan_ = {{stage_.body.begin(), loop}, *loop, {loop + 1, stage_.body.end()}};
    const auto cover = coverOf(work_, *loop, stage_.axes, work_.newIndex(loop->results[0].name()));
    if (!cover || !isJammable(loop->body) || anyStmt(plan_.before, isIrregular)) return false;
    Stage items{stage_.axes};
    items.axes.push_back(cover->dimension);
    ExprSet carried;
    for (const Stmt& stmt : std::span(stage_.body.begin(), loop + 1)) {
      if (!hasLongLoop(stmt)) items.body.push_back(stmt);
      for (const Expr variable : hasLongLoop(stmt) ? assignedBy(stmt) : std::vector<Expr>())
        carried.insert(variable);
    }
    const auto context = std::ssize(items.body);
    Block iteration = cover->iteration(*loop);
    replaceWeightedSum(iteration);
    append(items.body, std::move(iteration));
    std::optional<Product> product =
        findProductOfRows(work_, items, std::move(carried), arraysWritten(stage_.body));
    if (!product) return false;
    plan_.product = std::move(*product);
    for (const Expr condition : cover->conditions) {
      const Expr bound = asBound(work_, condition, items.axes);
      if (std::ranges::count(plan_.product.bounds, bound) != 0) plan_.bounds.push_back(bound);
    }
    plan_.product.item.erase(plan_.product.item.begin(), plan_.product.item.begin() + context);
    return true;
  }

  void replaceWeightedSum(Block& iteration) {
    expandStmts(iteration, [&](Stmt stmt, Block& out) {
      if (update_ || !hasLongLoop(stmt) || !(update_ = readWeightedUpdate(work_, stmt)))
        return out.push_back(std::move(stmt));
      WeightedSum& second = plan_.second.emplace(WeightedSum{
          *arraysWritten(stmt.body).begin(),
          static_cast<int>(std::min<std::int64_t>(stmt.operands[1].integer().value_or(0), 1024)),
          stmt.results[0]});
      second.product.site = stmt.site;
      out.push_back(makeAssign(
          second.weight = work_.context.mutableVariable("weight", update_->weight.type()),
          update_->weight));
      if (update_->keep)
        out.push_back(
            makeAssign(second.keep = work_.context.mutableVariable("keep", update_->keep.type()),
                       update_->keep));
    });
  }

  /// Nothing keeps a `float32` sum over the columns from drifting, so it must be short.
  bool isWorthwhile() {
    const Product& product = plan_.product;
    const Expr rows = work_.itemCount(stage_.axes), iterations = work_.itemCount(product.depth);
    const bool sums =
        plan_.second || anyStmt(plan_.loop.body, [&](const Stmt& stmt) {
          const bool isCarried =
              stmt.target && std::ranges::count(assignedBy(plan_.loop), stmt.target) != 0;
          const bool adds =
              stmt.kind == StmtKind::Accumulate ||
              (isCarried && updateOf(stmt).value_or(Update{Combine::Min}).combine == Combine::Add);
          return adds && partOf(stmt.operands[0].type()) == Type::Float32;
        });
    return (work_.tuned("products", -1) > 0 ||
            work_.assume.prefer(le(work_.processors() * kFewestRowsPerProcessor, rows) &
                                le(kFewestIterations, iterations) &
                                le(kRowsPerBlock / 2, work_.itemCount(product.sides[kRows])))) &&
           work_.assume.require(lt(0, iterations)) &&
           work_.assume.require(isShortSum(work_, iterations)) &&
           (!sums || work_.assume.require(isShortSum(work_, product.sides[kColumns][0].extent)));
  }

  static Tiling shaped(Tiling tiling, int columns) {
    tiling.lengths = {kRowsPerBlock, columns};
    tiling.warps =
        tiling.engine == Engine::Threads && columns > 16 ? std::array{2, 2} : std::array{4, 1};
    return tiling;
  }

  /// The loop runs again as written if a result is not finite, so it may have no effect.
  bool addSecondProduct(const WeightedUpdate& update) {
    WeightedSum& second = *plan_.second;
    const Product& first = plan_.product;
    Product& product = second.product;
    const Dimension place{second.loop, work_.integer(second.length)};
    ExprSet unknown = declaredIn(plan_.before);
    unknown.merge(declaredIn(first.item));
    for (const Dimension& row : first.sides[kRows]) unknown.insert(row.index);
    std::optional<Block> code =
        sliceOf(update.code, {update.value}, arraysWritten(stage_.body), unknown);
    Dimensions dims = first.axes;
    dims.push_back(place);
    if (!code || isObservable(first.item) || !accessesTo(first.item, second.array).empty() ||
        second.weight.type() != first.type() || !clampLoads(work_, *code, dims))
      return false;
    product.batch = first.batch;
    product.sides = {first.sides[kRows], {place}};
    product.depth = first.sides[kColumns];
    product.axes = stage_.axes;
    product.axes.push_back(place);
    const auto named = [&] { return work_.context.variable("factor", first.type()); };
    product.factors = {{kRows, {}, second.weight, named(), product.sides[kRows], product.depth},
                       {kColumns, std::move(*code), update.value, named(), {place}, product.depth}};
    product.terms = {{0, product.factors[0].name * product.factors[1].name, false, {{0, 1}}}};
    product.sums = {{.total = named()}};
    second.tiling = shaped(chooseEngine(work_, product, false),
                           std::max<int>(std::bit_ceil(static_cast<unsigned>(second.length)), 16));
    second.tiling.depth = kColumnsWithWeights;
    // The threads of the block write the weights.
    for (std::size_t k = 0; k < product.factors.size(); ++k) {
      if (product.factors[k].side == kRows) second.tiling.feeds[k] = {.isCopied = true};
    }
    return canFeed(work_, product, second.tiling, kMostComputedRegisters);
  }

  bool chooseDepth() {
    const Product& product = plan_.product;
    Tiling& tiling = plan_.tiling;
    const int size = sizeOf(product.factors[0].value.type()),
              shallowest = shallowestDepth(product, tiling);
    const Expr iterations = work_.itemCount(product.depth);
    const int deepest = work_.tuned("product_depth",
                                    work_.assume.sizeClass(iterations, kMostBytesOfKeptRow / size));
    const int registers =
        tiling.registersOfSums(product) +
        (plan_.second ? plan_.second->tiling.registersOfSums(plan_.second->product) : 0);
    const TargetInfo& target = work_.request.target;
    for (tiling.depth = std::max(deepest, shallowest);
         registers <= kMostRegistersOfSums && tiling.depth >= shallowest; tiling.depth /= 2) {
      plan_.hasOneTile = work_.assume.require(le(iterations, tiling.depth));
      if (!plan_.hasOneTile && (plan_.second || tiling.depth * size > kGpuLineBytes)) continue;
      const int bytes = wordsOf(plan_) * sizeOf(product.type());
      if (bytes > target.dynamicSharedBytes ||
          !canFeed(work_, product, tiling, kMostComputedRegisters))
        continue;
      const int most =
          std::min(target.sharedBytesPerProcessor / (bytes + kReservedSharedBytes),
                   target.registersPerProcessor / (kRowsPerBlock * (registers + kOtherRegisters)));
      tiling.residentBlocks = work_.tuned("product_resident", std::max(most, 1));
      return true;
    }
    return false;
  }

  Workspace& work_;
  const Stage& stage_;
  RowLoop plan_;
  std::optional<WeightedUpdate> update_;
};

}  // namespace

std::optional<RowLoop> planRowLoop(Workspace& work, const Stage& stage) {
  return Planner(work, stage).run();
}

int pitchOfRows(const RowLoop& plan) {
  int words = plan.tiling.lengths[kColumns];
  if (plan.second) {
    const Product& product = plan.second->product;
    const auto weights =
        static_cast<int>(std::ranges::count(product.factors, kRows, &Factor::side));
    words = std::max(words, weights * plan.second->tiling.layoutOf(product, 0).lineWords);
  }
  return words + kWidestAccessBytes / sizeOf(plan.product.type());
}

int wordsOfStreams(const RowLoop& plan) {
  int words = 0;
  for (std::size_t k = 0; k < plan.product.factors.size(); ++k) {
    const bool isKept = plan.hasOneTile && plan.product.factors[k].side == kRows;
    words += plan.tiling.layoutOf(plan.product, k).words() * (isKept ? 1 : plan.tiling.buffers);
  }
  for (std::size_t k = 0; plan.second && k < plan.second->product.factors.size(); ++k) {
    if (plan.second->product.factors[k].side == kColumns)
      words += plan.second->tiling.layoutOf(plan.second->product, k).words() * plan.tiling.buffers;
  }
  return words;
}

int wordsOf(const RowLoop& plan) {
  const int totals = static_cast<int>(plan.product.sums.size()) * kRowsPerBlock * pitchOfRows(plan);
  const int atEnd =
      plan.second ? kRowsPerBlock * (plan.second->tiling.lengths[kColumns] + kPaddingOfSums) : 0;
  return std::max(wordsOfStreams(plan) + totals, atEnd);
}

}  // namespace ndk::middle
