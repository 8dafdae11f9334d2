#pragma once

#include <cstdint>

/// The thresholds of the heuristics that both targets share.
namespace ndk::middle {

// How much work a call has. Its work is its items times the innermost iterations of each.

/// With less work than a block's worth for each multiprocessor, the launch takes most of the time.
constexpr int kLittleWorkPerGpuProcessor = 256;
/// An untuned loop that carries values keeps a GPU waiting, so its iterations count this many
/// times.
constexpr int kWeightOfOrderedWork = 16;
/// So do those of a stage that makes only a few sums, if a loop launches it again and again.
constexpr int kWeightOfRepeatedSums = 32;
/// Up to this much, each thread that can be resident gets only a few packets.
constexpr int kLatencyBoundWorkPerProcessor = 16384;
/// With less work, what a CPU saves by tuned code is small beside the cost of the call itself.
constexpr int kLittleCpuWork = 1 << 14;
/// A stage in a loop saves that again and again in one call, so its work counts this many times.
constexpr int kWeightOfRepeatedCpuWork = 64;
/// The items of two axes of 64. Beyond it some size is large, so a short loop runs many times.
constexpr int kFewItems = 64 * 64;
/// Up to this much work, running the call takes far less time than compiling a variant for it.
constexpr int kModestWork = 1 << 21;
/// A loop of up to this many iterations soon ends by itself, so it need not watch for a failure.
constexpr int kFewTripsAfterFailure = 1 << 16;

// Unrolling, which trades the size of code, and the time to compile it, for constant indices.

/// The longest loop that is unrolled completely.
constexpr int kMostUnrolledTrips = 64;
/// The most statements that unrolling one loop may leave.
constexpr int kMostUnrolledStatements = 400;
/// The same for a whole nest, where that lets a local array live in registers.
constexpr int kMostStatementsForRegisters = 3000;
/// The most stages that writing out the steps of a serial axis may leave.
constexpr int kMostUnrolledSteps = 8;
/// The most copies that unrolling may make of an inner loop, since each is planned by itself.
constexpr int kMostCopiesOfInnerLoop = 4;
/// How often unrolling is repeated for the inner loops that it has given constant bounds.
constexpr int kMostUnrollSweeps = 4;
/// The largest local array that becomes variables: about half the registers of a GPU thread.
constexpr int kMostScalarisedElements = 128;
/// A GPU thread that reads a row of up to one 32-byte cache sector by itself wastes no traffic.
constexpr int kMostUnsharedReadBytes = 32;
/// A row that it writes must fit one 16-byte store, or each store would fill only part of a sector.
constexpr int kMostUnsharedWriteBytes = 16;
/// A longer row that is walked in order is better shared as a scan, or read through shared memory.
constexpr int kMostUnstagedRowBytes = 64;
/// A loop this short would leave most threads of a reduction group idle, so each repeats it.
constexpr int kMostUnsharedTrips = 4;

// Which sizes become constants. Each value of such a size costs a variant.

/// A constant bound pays by letting its loop be unrolled.
constexpr int kMostFixedLoopBound = kMostUnrolledTrips;
/// An axis, a row or a divisor. In a longer run, index arithmetic and the remainder matter little.
constexpr int kMostFixedSize = 32;
/// A scalar input is likelier than a shape to change from call to call, so it gets fewer variants.
constexpr int kMostFixedScalar = 16;
/// A GPU folds an axis of up to 4, such as a pixel's channels, into its items, whatever the work.
constexpr int kMostThinGpuExtent = 4;
/// A CPU does so with an axis that cannot fill a vector of 8 lanes.
constexpr int kMostThinCpuExtent = 7;

// Other rewrites.

/// How many scattered loads a scattered write counts as, since a cached read can mend only loads.
constexpr double kScatteredWriteWeight = 3.5;
/// A loop moves to a stage of its own if so many items would repeat it. Fewer share it in a tile.
constexpr int kFewestSharingItems = 8;
/// A shorter loop takes about as long as loading its result.
constexpr int kFewestHoistedIterations = 8;
/// With fewer in all, the launch for that costs more than it saves.
constexpr int kFewestSavedIterations = 1 << 16;
/// The longest side of a branch that is if-converted, after which every item computes it.
constexpr int kMostSpeculatedStatements = 512;
/// A search this short is unrolled, and its branches then cost less than tracking the first zero.
constexpr int kMostTripsOfOrderedExtremum = 16;
/// The largest step of a `while` that becomes a `For`. Twice this is kept clear of overflow.
constexpr std::int64_t kLargestCountedStep = 1 << 20;
/// How deep a chain of loads such as `x(p(q(i)))` is shared. Each level costs a sweep of the stage.
constexpr int kMostSimplifySweeps = 4;

}  // namespace ndk::middle
