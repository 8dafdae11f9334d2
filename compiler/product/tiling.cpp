#include "compiler/product/tiling.h"

#include "compiler/plan/gpu/hardware.h"
#include "compiler/plan/long_sums.h"
#include "compiler/product/matrix_units.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With fewer iterations or items, a block's copies and barriers cost more than they save.
constexpr int kFewestIterations = 8;
constexpr int kShortestSide = 16;
constexpr int kFewestItems = 512;
/// A thin side leaves much of a tile idle, but each element of the other is still loaded once.
constexpr int kShortestThinSide = 5;
constexpr int kShortestSideBesideThin = 256;
/// If the output runs along a batch axis, a tile's stores are scattered. Long loops make up for it.
constexpr int kFewestIterationsToScatter = 256;

/// Without matrix units, a thread needs half of these for the values of its factors.
constexpr int kMostRegistersOfSums = 128;
constexpr int kMostResidentThreads = 512;
/// For fragments, addresses and counters.
constexpr int kOtherRegisters = 56;
constexpr int kMostComputedRegisters = 32;
constexpr int kMostComputedStatements = 1200;
constexpr int kMostChunks = 64;
constexpr int kFewestTilesPerChunk = 4;
/// Fewer leave a multiprocessor waiting for their barriers and loads.
constexpr int kWarpsToKeepBusy = 8;

// The estimate of time counts the cycles of one multiprocessor of an H100, in so many parts.
constexpr int kPartsOfCycle = 16;
constexpr int kSharedBytesPerCycle = 128;
constexpr int kCachedBytesPerCycle = 32;
constexpr int kMemoryBytesPerCycle = 12;
constexpr int kCyclesToStartBlock = 2000;
constexpr int kCyclesOfLaunch = 5000;

struct Shape {
  Engine engine;
  std::array<int, 2> lengths;
  std::array<int, 2> warps;
};

// clang-format off
constexpr Shape kShapes[] = {
    {Engine::WarpGroups, {128, 256}, {8, 1}}, {Engine::WarpGroups, {128, 128}, {8, 1}},
    {Engine::WarpGroups, {128, 64}, {8, 1}},  {Engine::WarpGroups, {64, 128}, {4, 1}},
    {Engine::WarpGroups, {64, 64}, {4, 1}},
    // These also serve threads.
    {Engine::Warps, {128, 256}, {2, 4}}, {Engine::Warps, {128, 128}, {2, 2}},
    {Engine::Warps, {128, 128}, {2, 4}}, {Engine::Warps, {128, 64}, {2, 2}},
    {Engine::Warps, {64, 128}, {1, 4}},  {Engine::Warps, {64, 64}, {2, 2}},
    {Engine::Warps, {128, 32}, {4, 1}},  {Engine::Warps, {32, 128}, {1, 4}},
    {Engine::Warps, {32, 32}, {2, 2}},   {Engine::Warps, {256, 16}, {4, 1}},
    {Engine::Warps, {64, 16}, {4, 1}},   {Engine::Warps, {16, 128}, {1, 4}},
};
// clang-format on

int sizeOfFactors(const Product& product) { return sizeOf(product.factors[0].value.type()); }

/// The terms that a multiprocessor adds in a cycle.
int rateOf(const Product& product, Engine engine) {
  const int size = sizeOfFactors(product);
  if (engine == Engine::Threads) return 512 / size;
  return size == 8 ? 128 : (engine == Engine::WarpGroups ? 4096 : 2400) / size;
}

/// The general planner tiles a product of plain matrices in ordinary arithmetic.
bool isPlain(const Product& product, const Tiling& tiling) {
  return tiling.engine == Engine::Threads && !tiling.isMirrored && !product.isConditional &&
         product.sums.size() == 1 && product.depth.size() == 1 &&
         product.sides[kRows].size() == 1 && product.sides[kColumns].size() == 1 &&
         !product.isReshaped;
}

class Chooser {
 public:
  Chooser(Workspace& work, const Product& product, Tiling start)
      : work_(work), product_(product), start_(std::move(start)) {}

  std::optional<Tiling> run() {
    std::vector<Tiling> tilings;
    for (const Shape& shape : kShapes) {
      if (std::optional<Tiling> tiling = complete(shape)) tilings.push_back(std::move(*tiling));
    }
    keepTuned(tilings, "product_rows", [](const Tiling& t) { return t.lengths[kRows]; });
    keepTuned(tilings, "product_columns", [](const Tiling& t) { return t.lengths[kColumns]; });
    keepTuned(tilings, "warp_groups",
              [](const Tiling& t) { return int{t.engine == Engine::WarpGroups}; });
    keepTuned(tilings, "product_threads", &Tiling::threads);
    if (tilings.empty()) return std::nullopt;
    Expr least = timeOf(tilings[0]);
    for (const Tiling& tiling : tilings) least = min(least, timeOf(tiling));
    Tiling& best = *std::find_if(tilings.begin(), tilings.end() - 1, [&](const Tiling& tiling) {
      return work_.assume.prefer(le(timeOf(tiling), least));
    });
    settleChunks(best);
    return best;
  }

 private:
  void keepTuned(std::vector<Tiling>& tilings, std::string_view name,
                 const std::function<int(const Tiling&)>& valueOf) const {
    const int wanted = work_.tuned(name, -1);
    if (std::ranges::count(tilings, wanted, valueOf) != 0)
      std::erase_if(tilings, [&](const Tiling& tiling) { return valueOf(tiling) != wanted; });
  }

  std::optional<Tiling> complete(const Shape& shape) {
    Tiling tiling = start_;
    if (shape.engine == Engine::WarpGroups && start_.engine != Engine::WarpGroups)
      return std::nullopt;
    tiling.engine = std::min(shape.engine, start_.engine);
    tiling.lengths = shape.lengths;
    tiling.warps = shape.warps;
    const int registers = tiling.registersOfSums(product_);
    if (registers >
        (tiling.engine == Engine::Threads ? kMostRegistersOfSums / 2 : kMostRegistersOfSums))
      return std::nullopt;
    const int most = std::min(work_.request.target.registersPerProcessor /
                                  (tiling.threads() * (registers + kOtherRegisters)),
                              kMostResidentThreads / tiling.threads());
    const int shallowest = shallowestDepth(product_, tiling);
    // A shallower tile reads less than a cache line of each row, so fewer blocks are tried first.
    for (tiling.depth = std::max(deepestDepth(tiling), shallowest); tiling.depth >= shallowest;
         tiling.depth /= 2) {
      if (!canFeed(work_, product_, tiling, kMostComputedRegisters)) continue;
      const int fewest = tiling.depth == shallowest ? 1 : (most + 1) / 2;
      for (tiling.residentBlocks = work_.tuned("product_resident", most);
           tiling.residentBlocks >= fewest; --tiling.residentBlocks) {
        if (!chooseBuffers(tiling)) continue;
        tiling.chunks = chunksFor(tiling);
        return tiling;
      }
    }
    return std::nullopt;
  }

  int deepestDepth(const Tiling& tiling) {
    const int line = kSwizzleBytes / sizeOfFactors(product_);
    if (tiling.engine == Engine::WarpGroups) return line;
    return work_.tuned("product_depth", work_.assume.sizeClass(iterations_, line));
  }

  /// Gives false if a block's share of shared memory is too small.
  bool chooseBuffers(Tiling& tiling) {
    const TargetInfo& target = work_.request.target;
    const int bytes =
        std::min(target.sharedBytesPerProcessor / tiling.residentBlocks - kReservedSharedBytes,
                 target.dynamicSharedBytes);
    const int words = bytes / sizeOf(product_.type()),
              fewest = tiling.engine == Engine::WarpGroups ? 3 : 2;
    const int wanted = fewest + (std::ranges::any_of(tiling.feeds, &Feed::isCopied) ? 1 : 0);
    tiling.buffers = std::min(words / tiling.wordsOfFactors(product_),
                              std::max(work_.tuned("product_buffers", wanted), fewest));
    return tiling.buffers >= fewest && std::ssize(product_.sums) * tiling.lengths[kRows] *
                                               (tiling.lengths[kColumns] + kPaddingOfSums) <=
                                           words;
  }

  Expr tilesOf(const Tiling& tiling) {
    Expr tiles = work_.itemCount(product_.batch);
    for (const Side side : {kRows, kColumns})
      tiles = tiles * ceilDiv(work_.itemCount(product_.sides.at(side)), tiling.lengths.at(side));
    return product_.bounds.empty() && !tiling.isMirrored ? tiles : ceilDiv(tiles * 9, 16);
  }

  Expr chunksFor(const Tiling& tiling) {
    const Expr spare = work_.processors() * tiling.residentBlocks / max(tilesOf(tiling), 1);
    return max(min(min(spare, iterations_ / (std::int64_t{kFewestTilesPerChunk} * tiling.depth)),
                   kMostChunks),
               1);
  }

  /// A `float32` sum is also cut into chunks that are short enough not to drift.
  void settleChunks(Tiling& tiling) {
    if (!work_.assume.prefer(lt(1, tiling.chunks))) tiling.chunks = work_.integer(1);
    if (const int forced = work_.tuned("product_chunks", 0)) tiling.chunks = work_.integer(forced);
    if (product_.type() != Type::Float32) return;
    const Expr isShort = isShortSum(work_, iterations_ * std::ssize(product_.terms));
    if (!work_.assume.require(isShort))
      tiling.chunks = max(tiling.chunks,
                          ceilDiv(iterations_ * std::ssize(product_.terms), mostShortTerms(work_)));
  }

  /// The slowest of arithmetic, shared memory and the cache, which overlap in part.
  int timeOfIteration(const Tiling& tiling) const {
    double loaded = 0, read = 0;
    for (const Factor& factor : product_.factors) {
      loaded += tiling.lengths.at(factor.side);
      read += tiling.perWarp(factor.side) *
              (tiling.engine == Engine::WarpGroups && factor.side == kColumns ? 0.25 : 1);
    }
    const double size = sizeOfFactors(product_), warps = tiling.warps[0] * tiling.warps[1];
    const double times[] = {
        1.0 * tiling.lengths[0] * tiling.lengths[1] * static_cast<double>(product_.terms.size()) /
            rateOf(product_, tiling.engine),
        warps * read * size / kSharedBytesPerCycle, loaded * size / kCachedBytesPerCycle};
    return static_cast<int>(
        kPartsOfCycle * (0.75 * std::ranges::max(times) + 0.25 * (times[0] + times[1] + times[2])));
  }

  Expr timeOf(const Tiling& tiling) {
    const Expr blocks = tilesOf(tiling) * tiling.chunks, processors = work_.processors();
    const int bytes = tiling.lengths[0] * tiling.lengths[1] *
                      static_cast<int>(product_.sums.size()) * sizeOf(product_.type());
    const Expr loop = ceilDiv(iterations_, tiling.chunks * tiling.depth) *
                      (std::int64_t{tiling.depth} * timeOfIteration(tiling)) / kPartsOfCycle;
    const Expr each = ceilDiv(blocks, processors);
    const Expr time = each * (loop + (bytes / kCachedBytesPerCycle + kCyclesToStartBlock) /
                                         tiling.residentBlocks);
    // A multiprocessor idles at the barriers of a lone block, unless its products run in the
    // background.
    const int enough = tiling.engine == Engine::WarpGroups
                           ? kWarpsToKeepBusy * kWarp
                           : std::max(kWarpsToKeepBusy * kWarp, 2 * tiling.threads());
    const Expr isBusy = le(enough, min(each, tiling.residentBlocks) * tiling.threads());
    const Expr combining = select(
        lt(1, tiling.chunks),
        blocks * bytes / (processors * kMemoryBytesPerCycle) + kCyclesOfLaunch, work_.integer(0));
    return time * select(isBusy, work_.integer(4), work_.integer(5)) / 4 + combining;
  }

  Workspace& work_;
  const Product& product_;
  Tiling start_;
  Expr iterations_ = work_.itemCount(product_.depth);
};

}  // namespace

int Tiling::threads() const { return warps[0] * warps[1] * kWarp; }

// The padding puts the lines that a warp reads at once into different banks.
TileLayout Tiling::layoutOf(const Product& product, std::size_t factor) const {
  const int size = sizeOfFactors(product), word = sizeOf(product.type());
  const int length = lengths.at(product.factors[factor].side);
  const bool isTransposed = feeds[factor].isTransposed;
  const int lines = isTransposed ? depth : length,
            lineWords = (isTransposed ? length : depth) * size / word;
  if (engine == Engine::WarpGroups) return {lines, lineWords, lineWords, true};
  const bool isReadByElement =
      engine == Engine::Warps && (size == 8 || (size == 4 && isTransposed));
  return {lines, lineWords, lineWords + (isReadByElement ? 2 : 1) * kWidestAccessBytes / word};
}

int Tiling::wordsOfFactors(const Product& product) const {
  int words = 0;
  for (std::size_t k = 0; k < feeds.size(); ++k) words += layoutOf(product, k).words();
  return words;
}

int Tiling::registersOfSums(const Product& product) const {
  return lengths[0] * lengths[1] / threads() * static_cast<int>(product.sums.size()) *
         sizeOf(product.type()) / kRegisterBytes;
}

bool isWorthTiling(Workspace& work, const Product& product) {
  const Expr rows = work.itemCount(product.sides[kRows]),
             columns = work.itemCount(product.sides[kColumns]);
  const Expr shorter = min(rows, columns), iterations = work.itemCount(product.depth);
  const bool scatters =
      !product.batch.empty() && product.batch.back().index == product.axes.back().index;
  const Expr isLarge =
      (le(kShortestSide, shorter) & le(kFewestItems, rows * columns)) |
      (le(kShortestThinSide, shorter) & le(kShortestSideBesideThin, max(rows, columns)));
  return (work.tuned("products", -1) > 0 ||
          work.assume.prefer(isLarge & le(scatters ? kFewestIterationsToScatter : kFewestIterations,
                                          iterations))) &&
         work.assume.require(le(max(max(rows, columns), iterations), kNarrowLimit));
}

bool isWorthMirroring(Workspace& work, const Product& product, int rate) {
  // Each total is then written once and read twice.
  const int fewest = 6 * sizeOf(product.type()) * rate / kMemoryBytesPerCycle;
  const int forced = work.tuned("mirror", -1);
  return forced != 0 && isSymmetric(work, product) &&
         (forced > 0 ||
          work.assume.prefer(le(fewest, work.itemCount(product.depth)) &
                             le(2 * kShortestSideBesideThin, product.sides[kRows][0].extent)));
}

Tiling chooseEngine(Workspace& work, Product& product, bool mayUseWarpGroups) {
  orderLoops(work, product);
  Tiling tiling{.engine = fitToMatrixUnits(work, product) ? Engine::Warps : Engine::Threads};
  const int size = sizeOfFactors(product);
  const auto isOfOneType = [&](const Factor& factor) {
    return factor.value.type() == product.factors[0].value.type();
  };
  if (mayUseWarpGroups && tiling.engine == Engine::Warps && size < 8 &&
      architectureOf(work) == kHopper && work.request.target.isExact &&
      std::ranges::none_of(product.terms, &Term::isNegated) &&
      std::ranges::all_of(product.factors, isOfOneType))
    tiling.engine = Engine::WarpGroups;
  FeedNeeds needs{.hasCopies = architectureOf(work) >= kFirstWithMatrixUnits,
                  .mayTranspose = size > 1};
  // Threads then load their values for one iteration together, and hold fewer.
  if (tiling.engine == Engine::Threads) needs.wantsTransposed = true;
  if (size == 1 || (tiling.engine == Engine::WarpGroups && size > 2)) needs.wantsTransposed = false;
  for (const Factor& factor : product.factors)
    tiling.feeds.push_back(chooseFeed(work, product, factor, needs));
  if (needs.wantsTransposed == false && std::ranges::any_of(tiling.feeds, &Feed::isTransposed))
    tiling.engine = Engine::Warps;
  return tiling;
}

int shallowestDepth(const Product& product, const Tiling& tiling) {
  if (tiling.engine == Engine::Threads) return 4;
  return (tiling.engine == Engine::Warps ? 8 * sizeOf(product.type()) : kSwizzleBytes) /
         sizeOfFactors(product);
}

bool canFeed(Workspace& work, const Product& product, const Tiling& tiling, int mostRegisters) {
  int registers = 0, statements = 0;
  for (std::size_t k = 0; k < tiling.feeds.size(); ++k) {
    if (tiling.feeds[k].isCopied) continue;
    const Factor& factor = product.factors[k];
    const int elements =
        std::max(tiling.lengths.at(factor.side) * tiling.depth / tiling.threads(), 1);
    registers += elements * std::max(sizeOfFactors(product) / kRegisterBytes, 1);
    statements += elements * statementCount(factor.code);
  }
  return registers <= mostRegisters && statements <= kMostComputedStatements &&
         (ignoresZeros(work, product) ||
          work.isMultiple(work.itemCount(product.depth), tiling.depth));
}

std::optional<Tiling> chooseTiling(Workspace& work, Product& product) {
  if (!isWorthTiling(work, product)) return std::nullopt;
  const Product asFound = product;
  Tiling start = chooseEngine(work, product, true);
  start.isMirrored = isWorthMirroring(work, asFound, rateOf(product, start.engine));
  if (isPlain(product, start) && work.tuned("products", -1) < 0) return std::nullopt;
  return Chooser(work, product, std::move(start)).run();
}

}  // namespace ndk::middle
