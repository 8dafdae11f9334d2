#pragma once

#include "compiler/plan/gpu/hardware.h"

/// The thresholds of the heuristics for a GPU. `schedule.h` defines packet, repeat and lane.
namespace ndk::middle {

// Enough work, for each multiprocessor. Only `workToReach` reads these.

/// With fewer blocks than this, some multiprocessors idle while others run their last one.
constexpr int kBlocksToBalance = 4;
/// Threads that keep it busy if each has several independent items.
constexpr int kThreadsToKeepBusy = 512;
/// Threads that hide the wait for memory even if each has only one load in flight.
constexpr int kThreadsToHideLatency = 1024;

/// `explain` warns of a launch with under this share of the threads that keep the GPU busy,
constexpr int kFewThreadsShare = 16;
/// if each has at least so many iterations, which take far longer than the launch.
constexpr int kLongWorkOfThread = 2048;

// Blocks.

/// Enough threads to share a tile or a sum, and few enough for several blocks to be resident.
constexpr int kBlockThreads = 256;
/// For few items with long loops, so that every multiprocessor gets some.
constexpr int kSmallBlockThreads = 2 * kWarp;
/// Threads along the last of several axes: long runs of memory, against rows that share a cache.
constexpr int kRowThreads = 2 * kWarp;
/// The same where rows share loads along several axes, and so gain most from a squarer block.
constexpr int kFewestRowThreads = kWarp / 2;
/// The same where memory runs along two axes, so that a warp spans both.
constexpr int kCrossedThreads = 8;

// A thread's tile.

/// Each of a thread's items holds registers.
constexpr int kMostItemsPerThread = 32;
/// Items times statements, beyond which a tile costs more registers and compile time than it saves.
constexpr int kMostTileStatements = 2400;
/// For what a tile's items load and carry. With what they compute, this leaves room for enough
/// warps.
constexpr int kTileRegisters = 64;
/// The local arrays of a tile's items, which should stay in the cache for all resident threads.
constexpr int kMostTileLocalBytes = 256;
/// A longer packet is of bytes, which stay packed in registers, so it counts as this many items.
constexpr int kMostUnpackedItems = 8;
/// The loads that each thread must have in flight for memory to run at its full rate.
constexpr int kBytesInFlight = 32;
/// Fewer will do if the loads are wide, and none waits for another.
constexpr int kWideBytesInFlight = 16;
/// Repeats put more loads in flight, and cost registers.
constexpr int kMostRepeats = 8;
/// Narrow items with a loop repeat so often, to share its control and its common loads.
constexpr int kRepeatsWithLoop = 4;
/// Fewer will do if a reduction group shares the loop, whose unrolling puts loads in flight too.
constexpr int kRepeatsWithSharedLoop = 2;
/// Rows, a thread's items along an outer axis, share loads and cost registers.
constexpr int kMostRowsPerThread = 8;
/// So many rows save most of a load that they all make, or of the overlap of a small stencil.
constexpr int kUsualRowsPerThread = 4;
/// With this many loads that overlap from row to row, each further row still saves much.
constexpr int kDeepOverlap = 8;
/// Rows along which memory runs: one wide access. A second would find its sector half used.
constexpr int kCrossingRows = 4;
/// The items of a thread in a counter's scan, which share its shuffles and barriers.
constexpr int kCounterItems = 16;

// Wide accesses. If a thread spans more bytes, those of a warp lie too far apart to share sectors.

/// A store that leaves part of a sector costs most, so a thread makes just one.
constexpr int kMostStoreSpan = kWidestAccessBytes;
/// The cache keeps the rest of a sector for a second load.
constexpr int kMostLoadSpan = 2 * kWidestAccessBytes;
/// Pixels of three channels line up with wide stores only after three of those.
constexpr int kMostInterleavedStoreSpan = 3 * kWidestAccessBytes;
/// Loads may take a fourth channel too.
constexpr int kMostInterleavedLoadSpan = 4 * kWidestAccessBytes;
/// Packets spread out the accesses that stay narrow, so the wide ones must outweigh them this much.
constexpr int kWideToNarrowWeight = 2;
/// Loads at a boundary are joined across the channels of a pixel, of which RGBA has this many.
constexpr int kMostEdgeChannels = 4;
/// Shifting a row wastes up to a packet, so it must have at least this many.
constexpr int kFewestShiftedPackets = 16;
/// With fewer long rows than this, their sums would be a large part of the traffic.
constexpr int kFewestLongRows = 64;

// Thin axes.

/// Absorbing an axis copies the item's statements, which costs registers and compile time.
constexpr int kMostAbsorbedStatements = 128;
/// A last axis that is longer than a warp idles too few threads to pay for a division.
constexpr int kMostMergedExtent = kWarp;

// Reduction groups.

/// A shorter loop does not pay for the exchange between warps.
constexpr int kFewestSharedIterations = 16;
/// A lane with less to do spends its time on combining sums.
constexpr int kFewestIterationsPerLane = 2;
/// A shorter search does not pay for packing its keys and running the winner again.
constexpr int kFewestSearchIterations = 32;
/// A lane's share of a row: more packets put more loads in flight, fewer give more threads.
constexpr int kPacketsPerLane = 4;
/// The same for single iterations, each of which fetches less.
constexpr int kIterationsPerLane = 8;
/// So many lanes read a whole sector of 4-byte elements.
constexpr int kFewestGroupLanes = 8;
/// Where data sets a row's length, every lane repeats the work of finding it, and so takes more.
constexpr int kPacketsPerRaggedLane = 8;
/// In a long row of that kind, more lanes would also add steps to combining the sums.
constexpr int kPacketsPerLongRaggedLane = 16;
/// The packets above which such a row is long.
constexpr int kLongRaggedRow = 128;
/// Rows of more packets than this all get the most lanes, so they need no variants of their own.
constexpr int kLongestRowClass = kLargestBlock * kPacketsPerLongRaggedLane;
/// The elements of a row that a lane may keep in registers from one loop to the next.
constexpr int kMostElementsInRegisters = 32;
/// Each packet in registers is a copy of the loop's code, and each count of them a variant.
constexpr int kMostPacketsInRegisters = 8;
/// The same for single iterations, of which a row needs more.
constexpr int kMostIterationsInRegisters = 16;
/// A loop with more statements is too long to be written out for each packet.
constexpr int kMostMaskedStatements = 48;
/// A group whose rows are short takes several, to put loads in flight, at the cost of registers.
constexpr int kMostItemsPerGroup = 4;
/// Wide loads gain so much on elements below 4 bytes that a row of this length pays for a peel.
constexpr int kShortestPeeledNarrowRow = 1024;
/// A peel keeps a row out of registers, so other rows get one only if they would not fit anyway.
constexpr int kShortestPeeledRow = kLargestBlock * kMostIterationsInRegisters + 1;
/// A shared loop with this many statements has enough independent work without unrolling.
constexpr int kLongSharedLoop = 32;
/// A shared loop that only loads is unrolled so far, to put enough bytes in flight.
constexpr int kUnrollOfWideLoads = 4;
/// Single elements need more.
constexpr int kUnrollOfNarrowLoads = 8;
/// Loads cannot pass stores, and cached ones do not wait long, so those loops gain less.
constexpr int kLightUnroll = 2;
/// A lane runs its unrolled loop at least so often, or the remainder loop would do all the work.
constexpr int kFewestUnrolledTrips = 2;
/// Each row of a group that spans warps has sums of its own, which pass through shared memory.
constexpr int kMostRowsAcrossWarps = 2;

/// A lane of a scan loads for so many iterations at once, since each tile waits for the one before.
constexpr int kScanIterationsPerLane = 16;
/// A scan pays for its shuffles once for each packet, so even a short row gains from a peel.
constexpr int kShortestPeeledScan = 256;

/// Bounds the private copies of all the warps that sum their terms together.
constexpr int kMostWarpCopyElements = 1 << 26;
/// Those warps are often few, so they write out iterations with up to so many statements in all.
constexpr int kMostWarpSumStatements = 128;

// Strips and unrolling.

/// A loop has at least so many strips, or its remainder would be much of the work.
constexpr int kFewestStrips = 4;
/// The taps of a filter that are written out: more share more loads, and cost registers.
constexpr int kFilterStrip = 8;
/// A tap with more statements spends its time on arithmetic, and not on the loads that are shared.
constexpr int kMostFilterStatements = 8;
/// In a loop with more statements, counting and branching are a small share.
constexpr int kMostArithmeticStatements = 8;
/// Likewise if an expression is deeper.
constexpr int kMostArithmeticDepth = 4;
/// An arithmetic loop is unrolled so far that counting is a small share.
constexpr int kArithmeticUnroll = 8;
/// In a loop of so few steps, counting costs as much as the work.
constexpr int kMostTinyLoopSteps = 2;
/// Such a loop therefore needs more copies.
constexpr int kTinyLoopUnroll = 32;

// Cached reads of a product.

/// Threads along each side of a square block of `kBlockThreads`.
constexpr int kProductThreads = 16;
/// A thread's items along each side. Its 64 sums reuse each load most, and fill its registers.
constexpr int kLargeProductSide = 8;
/// The same where there are too few tiles for that, or each item has more sums.
constexpr int kUsualProductSide = 4;
/// The same for short axes, or sums that take very many registers.
constexpr int kSmallProductSide = 2;
/// The sums of an item that still fit in registers at the usual side.
constexpr int kMostUsualSumBytes = 16;
/// The widest element whose sums still fit at the large side.
constexpr int kMostLargeElementBytes = 8;
/// Both axes fill three quarters of a large tile, or too many threads would be masked.
constexpr int kLargeProductExtent = kProductThreads * kLargeProductSide * 3 / 4;
/// Likewise for the usual tile.
constexpr int kUsualProductExtent = kProductThreads * kUsualProductSide * 3 / 4;
/// Beside a short axis, one of this length fills a tile that is thin and long.
constexpr int kThinProductLength = 1024;
/// The iterations in a tile: more of them need fewer barriers, and more shared memory.
constexpr int kCacheDepth = 16;
/// For a loop that is known to be no longer, and would leave half of a deeper tile empty.
constexpr int kShallowCacheDepth = 8;
/// A loop of at most so many statements leaves registers for large tiles, and is written out whole.
constexpr int kShortCachedLoop = 12;
/// A longer one is unrolled only so far, since it is copied for each of a thread's items already.
constexpr int kLongCachedLoopUnroll = 2;
/// Blocks of large tiles that should be resident, so that one computes while the other waits.
constexpr int kLargeProductBlocks = 2;
/// What a thread needs for a large tile of 4-byte sums, with its operands, without spilling.
constexpr int kLargeProductRegisters = 128;

// Cached reads of a transpose.

/// The side of a tile: longer runs of memory both ways, against shared memory.
constexpr int kTransposeSide = 64;
/// Bytes need this many for a row of the tile to be a cache line.
constexpr int kByteTransposeSide = kGpuLineBytes;
/// A warp reads one row of the smallest tile.
constexpr int kLeastTransposeSide = kWarp;
/// The share of a tile's side that the axes must fill, or too many threads would be masked.
constexpr int kFilledPercent = 75;
/// Each cached load has a tile, which passes through registers on its way.
constexpr int kMostTransposedLoads = 4;
/// Unaligned rows end in part sectors, which cost more to write than to read, so they are longer.
constexpr int kUnalignedStretch = 2;

// Shared memory. Each use has a cap, since a block that takes less leaves room for more blocks.

/// For the tiles of cached reads; the rest of a block's limit is left to its bins.
constexpr int kMostCacheBytes = 40 * 1024;
/// For sums of one size on their way between warps: more room needs fewer barriers.
constexpr int kMostExchangeBytes = 8 * 1024;
/// For those of all sizes, which leaves the bins their whole share.
constexpr int kMostBytesOfExchanges = 16 * 1024;

// Split reductions. More chunks even out the end of a launch, and leave more results to combine.

/// Each split leaves a far shorter loop, or goes on to the next one of the kernel.
constexpr int kMostGpuSplits = 6;
/// A block takes at least so many steps through its chunk, to pay for combining its sums.
constexpr int kFewestStepsPerChunk = 8;
/// The chunks for each multiprocessor if each leaves few results, which cost little to combine.
constexpr int kChunksOfFewSums = 32;
/// The same if a thread has `kManySums`, or the block a small tile of a product.
constexpr int kChunksOfManySums = 8;
/// The sums of a thread at which the results of the chunks begin to weigh.
constexpr int kManySums = 8;
/// The same if each block has bins to clear and to add up: no more than can be resident.
constexpr int kChunksWithBins = 6;
/// The same for blocks of the most threads or of large tiles, of which only so many are resident.
constexpr int kChunksOfLargeBlocks = 2;
/// Bounds the buffers that hold a sum for each iteration of a loop that has become an axis.
constexpr int kMostIterationSums = 1 << 28;
/// An inner loop is split instead of the outer if it can give this many times the chunks.
constexpr int kInnerSplitGain = 2;

}  // namespace ndk::middle
