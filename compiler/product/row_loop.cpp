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

/// A loop over a local array that sets `o(d) = o(d) * keep + weight * value`. It may lack the first
/// factor, or the second term.
struct WeightedUpdate {
  ArrayId array = ArrayId::None;
  Block code;
  Expr weight;
  Expr keep;
  Expr value;
};

std::optional<WeightedUpdate> readWeightedUpdate(const Workspace& work, const Stmt& loop) {
  if (loop.kind != StmtKind::For || !loop.operands[0].is(0) || !loop.operands[2].is(1) ||
      !assignedBy(loop).empty() ||
      loop.operands[1].integer().value_or(INT64_MAX) > kMostRegistersOfSums)
    return std::nullopt;
  ExprMap values;
  Block code = withoutLets(loop.body, values);
  if (code.empty() || !code.back().isWrite()) return std::nullopt;
  const Stmt last = code.back();
  code.pop_back();
  const Array& array = work[last.array];
  if ((!isOwnUpdate(last) && last.kind != StmtKind::Store) || array.space != Space::Local ||
      last.indices != loop.results || isObservable(code) || last.operands[0].type() != array.type ||
      !isFloat(array.type) || last.combine > Combine::Mul)
    return std::nullopt;
  Expr old = work.context.variable("old", array.type);
  for (const Stmt& load : code)
    old = load.array == last.array && load.indices == last.indices ? load.results[0] : old;
  const Expr next =
      isOwnUpdate(last) ? combined(last.combine, old, last.operands[0]) : last.operands[0];
  const ExprSet changing = changingIn(loop);
  const auto isFixed = [&](Expr value) { return !mentionsAny(value, changing) && value != old; };
  const bool adds = next.op() == Op::Add;
  const int kept = adds && mentions(next[1], old) ? 1 : 0;
  const Expr scaled = adds ? next[kept] : next;
  WeightedUpdate update{last.array, std::move(code), {}, otherOperand(scaled, [&](Expr value) {
                          return value == old;
                        })};
  if (update.keep ? !isFixed(update.keep) : scaled != old) return std::nullopt;
  if (!adds) return update;
  const Expr term = next[1 - kept];
  if (!(update.value = otherOperand(term, isFixed))) return std::nullopt;
  update.weight = term[term[0] == update.value ? 1 : 0];
  return update;
}

class Planner {
 public:
  Planner(Workspace& work, const Stage& stage) : work_(work), stage_(stage) {}

  std::optional<RowLoop> run() {
    if (!findLoop() || !isWorthTiling(work_, plan_.product) || !isWorthwhile() ||
        (plan_.second && !(update_ && addSecondProduct(*update_))))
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
    longest_ = cover->longest;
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
        findProductOfRows(work_, items, std::move(carried), arraysChangedBy(stage_.body));
    if (!product) return false;
    plan_.product = std::move(*product);
    for (const Expr condition : cover->conditions) {
      const Expr bound = asBound(work_, condition, items.axes);
      if (std::ranges::count(plan_.product.bounds, bound) != 0) plan_.bounds.push_back(bound);
    }
    plan_.product.item.erase(plan_.product.item.begin(), plan_.product.item.begin() + context);
    // A block skips the tiles outside a band, but still goes through a square of its own rows.
    return !cover->isMostlyIdle || (plan_.bounds.size() == cover->conditions.size() &&
                                    work_.assume.prefer(le(kRowsPerBlock, cover->longest)));
  }

  /// Replaces the loops that scale one local array, and the one that adds to it.
  void replaceWeightedSum(Block& block) {
    for (Stmt& stmt : block) {
      if (stmt.kind == StmtKind::If) {
        replaceWeightedSum(stmt.body);
        replaceWeightedSum(stmt.otherwise);
      }
      std::optional<WeightedUpdate> update =
          hasLongLoop(stmt) ? readWeightedUpdate(work_, stmt) : std::nullopt;
      if (!update || (update->value && update_)) continue;
      const auto length = static_cast<int>(stmt.operands[1].integer().value_or(0));
      const auto variable = [&](const char* name) {
        return work_.context.mutableVariable(name, work_[update->array].type);
      };
      WeightedSum& second =
          plan_.second
              ? *plan_.second
              : plan_.second.emplace(WeightedSum{update->array, length, {}, variable("weight")});
      if (second.array != update->array || second.length != length) continue;
      second.loops.insert(stmt.results[0]);
      Block code;
      if (update->keep && !second.keep) second.keep = variable("keep");
      if (update->keep) code.push_back(makeAssign(second.keep, second.keep * update->keep));
      if (update->keep && update_)
        code.push_back(makeAssign(second.weight, second.weight * update->keep));
      if (update->value) {
        code.push_back(makeAssign(second.weight, update->weight));
        place_ = stmt.results[0];
        second.product.site = stmt.site;
        update_ = std::move(update);
      }
      stmt = makeGroup(work_.context, std::move(code));
    }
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
              (stmt.isWrite() && arraysLoaded(plan_.loop.body).contains(stmt.array)) ||
              (isCarried && updateOf(stmt).value_or(Update{Combine::Min}).combine == Combine::Add);
          return adds && partOf(stmt.operands[0].type()) == Type::Float32;
        });
    return (work_.tuned("products", -1) > 0 ||
            work_.assume.prefer(le(work_.processors() * kFewestRowsPerProcessor, rows) &
                                le(kFewestIterations, iterations) &
                                le(kRowsPerBlock / 2, work_.itemCount(product.sides[kRows])))) &&
           work_.assume.require(lt(0, iterations)) &&
           work_.assume.require(isShortSum(work_, iterations)) &&
           (!sums || work_.assume.require(isShortSum(work_, longest_)));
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
    const Dimension place{place_, work_.integer(second.length)};
    ExprSet unknown = declaredIn(plan_.before);
    unknown.merge(declaredIn(first.item));
    for (const Dimension& row : first.sides[kRows]) unknown.insert(row.index);
    std::optional<Block> code =
        sliceOf(update.code, {update.value}, arraysChangedBy(stage_.body), unknown);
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
  std::optional<WeightedUpdate> update_;  ///< The loop that adds, whose variable is `place_`.
  Expr place_;
  Expr longest_;  ///< The most iterations that a row has.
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
