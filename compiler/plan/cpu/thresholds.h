#pragma once

#include <cstddef>
#include <cstdint>

/// The thresholds of the heuristics for a CPU. Operations are those that `operationsIn` counts. A
/// task is a tile of items, whose columns lie along the last axis.
namespace ndk::middle {

// How much an item or an iteration computes.

/// With so little to do, the cost of the loop itself shows.
constexpr int kTrivialOperations = 4;
/// A chain of this many is too long for a core to overlap with the next one by itself.
constexpr int kLongChainOperations = 24;
/// The values of several copies of such code still fit in the registers.
constexpr int kLightOperations = 32;
/// About as many as take the time of an item's loads and stores, the runtime's unit of work.
constexpr int kOperationsPerUnitOfWork = 8;

// Split reductions.

/// One split leaves so few partial sums that one task can combine them.
constexpr int kMostCpuSplits = 1;
/// A running sum of this many terms is still accurate, and is enough work for a task.
constexpr std::int64_t kTermsPerCpuChunk = 1 << 15;
/// A vector loop spreads its terms over about this many running sums: four vectors of eight lanes.
constexpr int kSumsPerVectorLoop = 32;
/// Fewer items than this could leave some threads with no task.
constexpr int kItemsToOccupyThreads = 64;
/// A walk down columns has wide tasks, and so few. Its chunks have at least so many rows, and leave
/// at most so many partial sums, so that combining them is a small part of the work.
constexpr int kRowsPerCpuChunk = 256;
constexpr std::int64_t kMostCpuPartialSums = 1 << 16;

// The size of a task. Larger ones cost less to hand out; smaller ones balance the threads better.

/// For items without loops.
constexpr int kItemsPerTask = 4096;
/// Items with loops are long, so a task has only enough to fill its vectors of up to so many lanes,
/// and at least so many.
constexpr int kItemsPerVector = 16;
constexpr int kFewestVectorItemsPerTask = 64;
/// Scalar items with loops get a task each, unless there are so many; then so many share one.
constexpr int kManyScalarItems = 1 << 14;
constexpr int kScalarItemsPerTask = 16;
/// A tile's local arrays lie on the stack, and should stay in the second-level cache.
constexpr int kMostTileBytes = 256 * 1024;

// Thin axes.

/// The `float32` lanes of a 256-bit vector. A shorter axis does not fill one.
constexpr int kTypicalLanes = 8;
/// Absorbing an axis copies the item for each index, so only items shorter than this do.
constexpr std::size_t kAbsorbedStatementLimit = 64;

// Vectors.

/// A shorter axis does not fill even 128 bits with `float32`.
constexpr int kFewestVectorItems = 4;
/// A gather or a scatter pays only with this much other work to share its cost.
constexpr int kOperationsPerGather = 8;
/// How many vectors run at once. More of them hide more latency, and need more registers.
constexpr int kSomeVectorsAtOnce = 2;
constexpr int kManyVectorsAtOnce = 4;
constexpr int kMostVectorsAtOnce = 8;
/// What is left over after the last whole group of vectors runs more slowly. These are the lengths
/// that make up for it: in costly code, in cheap code, and with `kMostVectorsAtOnce`.
constexpr int kShortestInterleavedRun = 64;
constexpr int kShortestUnrolledRun = 256;
constexpr int kShortestRunForMostVectors = 1024;
/// An item with loops and so few operations has the registers to take a whole short row at once.
constexpr int kMostOperationsForWholeRow = 8;
/// Longer code has independent work enough of its own, and copies of it would spill registers.
constexpr int kMostInterleavedOperations = 48;
/// The same for loops that carry one sum, where each iteration waits for the last.
constexpr int kMostInterleavedOperationsOfSum = 96;

// Scalar loops that do little but reach an element that the data choose.

/// In a body this small the loop's own instructions are a large part.
constexpr std::size_t kMostTinyStatements = 6;
constexpr int kMostTinyOperations = 2;
/// Unrolling by this much removes most of them, for little code.
constexpr int kScatteredLoopUnroll = 4;

// Edges.

/// Edges are scalar, so only one this thin is peeled for the sake of a comparison.
constexpr std::int64_t kThickestPeeledEdge = 4;
/// On a shorter axis such edges would be too large a share of the items.
constexpr std::int64_t kShortestPeeledAxis = 16 * kThickestPeeledEdge;

// Rows that run together and share their loads.

/// More rows share more loads, and need more registers.
constexpr int kSharingRows = 4;
/// Sharing fewer loads gains less than running several vectors at once, which it replaces.
constexpr int kFewestSharedLoads = 4;
/// Bounds the code of all the rows together, and so the time to compile it.
constexpr int kMostSharingRowStatements = 600;

// Panels and blocked loops.

/// The panels of a tile compete for the cache.
constexpr std::size_t kMostPanels = 4;
/// Along a shorter axis too few items use a panel to repay the copy.
constexpr int kShortestPanelAxis = 8;
/// Elements added to each row of a transposing panel, so that a column spans many cache sets.
constexpr int kPanelPadding = 16;
/// Each variable that a blocked loop carries is saved and restored at every turn.
constexpr std::size_t kMostBlockedVariables = 8;
/// What a shorter loop reads stays in the cache without blocking.
constexpr int kFewestBlockedIterations = 32;

/// Twelve vectors of sums leave room for their operands in sixteen registers.
constexpr int kSumVectorsInRegisters = 12;
/// Longer items would not keep their values in registers if several rows ran together.
constexpr int kMostLightProductStatements = 64;
/// So many columns by so many iterations of `float32` make a panel of 32 KB, a first-level cache.
/// A loop that is longer has panels twice as deep, and saves its sums half as often.
constexpr int kCpuProductColumns = 64;
constexpr int kCpuProductDepth = 128;
/// So many rows share the cost of filling a panel. It is a multiple of every count of jammed rows.
constexpr int kCpuProductRows = 192;
/// A product with this many rows still has enough tasks with tiles twice as tall.
constexpr int kTallCpuProduct = 1024;
/// A product with so few rows waits for memory. Its tile reads runs this long from so many rows of
/// the other factor, which the hardware's prefetcher can follow.
constexpr int kMostThinProductRows = 16;
constexpr int kThinProductColumns = 1024;
constexpr int kThinProductDepth = 8;

/// A tile of a transpose reads so many bytes, several whole cache lines, from each of so many rows.
/// With non-temporal stores, whose runs have slow ends, both are doubled.
constexpr int kTransposedTileSide = 256;
/// Narrower elements would make the runs of such a tile too short for non-temporal stores.
constexpr int kNarrowestNonTemporalTranspose = 4;

/// A walk down fewer columns reads only a few cache lines of each row however it is blocked.
constexpr int kFewestWalkedColumns = 128;
/// Its tile reads runs this long, for the hardware's prefetcher, from as many rows at a time as
/// that can follow.
constexpr int kWalkedColumns = 2048;
constexpr int kWalkedRows = 8;

// Non-temporal stores.

/// A launch that moves less than this in all, or than that for each thread, may find its arrays
/// still in the cache.
constexpr std::int64_t kCpuCacheBytes = 48 << 20;
constexpr std::int64_t kCpuCacheBytesPerThread = 8 << 20;
/// Beyond this the arithmetic hides the fetch of a line, and non-temporal stores were measured to
/// be slower.
constexpr int kMostNonTemporalOperations = 12;
/// A core gathers only a few lines at a time on their way to memory.
constexpr std::size_t kMostNonTemporalStores = 4;
/// The ends of a run go slowly through the cache. In a run of this many bytes they matter little.
constexpr std::int64_t kLongNonTemporalBytes = 4096;
/// A multiple of this many elements fills whole vectors and whole cache lines, and has no such
/// ends.
constexpr std::int64_t kWholeLineElements = 64;
/// Tasks are longer than usual, so as to have fewer ends.
constexpr int kNonTemporalItemsPerTask = 16384;
/// A shorter row would be mostly ends once its edges were peeled, so it is put together in a local
/// array. A task has so many of those rows, to be about as long as others.
constexpr int kShortestUnbufferedRow = 1024;
constexpr int kBufferedRowsPerTask = 64;

// Items that take places from one counter.

/// So many items share an atomic. Each value that an item keeps until then takes room on the stack,
/// so there are fewer where so many statements come before the atomic.
constexpr int kCountingItemsPerTask = 2048;
constexpr int kLongCountingItemsPerTask = 256;
constexpr int kLongCountingStatements = 16;

// Calls of math functions.

/// So many saved results stay in the cache until a later loop reads them.
constexpr int kMostReusedResults = 16384;

// Prefetches.

/// Far enough ahead for memory to answer in time; near enough to be in the cache still when used.
constexpr int kPrefetchBytesAhead = 2048;
/// With less to do, a loop reaches far enough ahead by itself.
constexpr int kFewestOperationsToPrefetch = 16;
/// More than this in one loop would compete with its own loads.
constexpr std::size_t kMostPrefetches = 4;
/// An array with fewer elements may be in the cache already.
constexpr std::int64_t kFewestPrefetchedElements = 1 << 20;

}  // namespace ndk::middle
