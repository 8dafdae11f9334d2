#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/program.h"

namespace ndk::middle {

// clang-format off
#define NDK_REMARK_KINDS(X)                                                                       \
  /* Of the whole kernel. */                                                                      \
  X(LittleWork) X(FixedSize) X(BlockShapeIgnored) X(UnrolledSteps)                                \
  /* Of a program. */                                                                             \
  X(NestPart) X(ScalarPart) X(HostLoop) X(Waits) X(SwapsBuffers) X(StridedNest) X(Fused)          \
  X(NotFused) X(WaitsUnlessCaptured) X(ItemsInTurn) X(ItemPerBlock) X(SharedNest)                 \
  /* Obstacles to fusion. */                                                                      \
  X(NotFlat) X(OtherItems) X(CrossesItems) X(CodeBetween) X(BothMayFail) X(OwnPlans)              \
  /* Of a loop around nests. */                                                                   \
  X(Resident) X(NotResident) X(TimeTiles) X(NoTimeTiles) X(Wavefront) X(BlockedSolve)             \
  X(SumsShareRead)                                                                                \
  /* Obstacles to those plans. */                                                                 \
  X(LongLaunches) X(HostNeedsState) X(ExceedsBlock) X(NoStencil) X(NotNeighbour) X(WideReach)     \
  X(FitsInCache) X(FewSteps)                                                                      \
  /* Of a product. */                                                                             \
  X(TiledProduct) X(OnMatrixUnits) X(ByWarpGroups) X(SplitFactor) X(PackedFactor) X(SkipsTiles)   \
  X(Symmetric) X(RowsFollow) X(SecondProduct) X(RunningScale) X(StageForEachNest)                 \
  /* Of a local array. */                                                                         \
  X(InBuffer) X(InTarget) X(InVariable) X(Recomputed) X(InItemMemory) X(InBufferPerItem) X(InSharedMemory)      \
  X(Workers)                                                                                      \
  /* Of an access. */                                                                             \
  X(CheckDropped) X(PromotedUpdate) X(FoldedFill) X(ReductionTree) X(PrivateCopies)               \
  X(AtomicUpdates) X(Shadow) X(WideLocalSum) X(Dithered) X(CarriedElement) X(MergedRuns)          \
  X(WarpCopies)                                                                                   \
  /* Of a loop. */                                                                                \
  X(LoopAsAxis) X(SplitReduction) X(RunsBeforeSplit) X(BlockedSum) X(Scan) X(GuardedScan)         \
  X(SplitScan) X(SharedWork) X(LongRows) X(StagedRows)                                            \
  /* Of a plan that is bound to be slow. */                                                       \
  X(FewThreads) X(LocalMemory) X(TooManyScans)                                                    \
  /* On a GPU. */                                                                                 \
  X(Block) X(Grid) X(SharedLoop) X(SerialLoop) X(StripMined) X(Search) X(FoldedRows)              \
  X(ShiftedTiles) X(CachedRead) X(SharedBins) X(BlockScan) X(NotWidened)                          \
  /* On a CPU. */                                                                                 \
  X(TaskItems) X(TaskTile) X(VectorAxis) X(ScalarAxis) X(VectorLoop) X(ScalarLoop)                \
  X(JammedRows) X(BlockedLoop) X(PeeledEdges) X(Panel) X(KeptCalls) X(NonTemporalStore)           \
  X(TaskScan)                                                                                     \
  /* Details, which are parts of other remarks. */                                                \
  X(Along) X(AdjacentItems) X(Repeats) X(ThreadsPerItem) X(AdjacentIterations) X(InRegisters)     \
  /* Obstacles to running iterations in any order. */                                             \
  X(CarriedValue) X(OrderedSum) X(OrderedProduct) X(SharedElement) X(EndsEarly) X(Prints)         \
  /* Obstacles to wide accesses on a GPU. */                                                      \
  X(DivergentExits) X(IndexedLocal) X(RaggedLoop) X(UnalignedRows) X(IrregularIndex)              \
  /* Obstacles to vectors on a CPU. */                                                            \
  X(MakesAtomics) X(UnknownStrides) X(Strided) X(Interleaved) X(InnerLoopIsContiguous)            \
  X(ItemLoopIsContiguous) X(AxisOfChunks) X(ShortAxis) X(Overridden) X(IndivisibleValue)          \
  X(LongCode) X(FailureLeavesLoop) X(LargeLocals) X(NoVectorForm) X(UniformUpdate)
// clang-format on

/// A choice that a pass made, or the reason for one. Only `driver/remark_text.cpp` has words for
/// it.
struct Remark {
#define NDK_ENUMERATOR(name) name,
  enum Kind : std::uint8_t { NDK_REMARK_KINDS(NDK_ENUMERATOR) };
#undef NDK_ENUMERATOR

  Kind kind = LittleWork;
  ir::SiteId site = ir::SiteId::None;  ///< Unset for the kernel as a whole.
  std::string subject;                 ///< The name of an axis, an array or a variable.
  std::int64_t count = 0;
  std::vector<Remark> parts;
  ir::Role role = ir::Role::Main;  ///< Of the stage that a `Block` describes.

  bool operator==(const Remark&) const = default;
};

/// Why something cannot be done; empty if it can.
using Obstacle = std::optional<Remark>;

inline Obstacle obstacleAbout(Remark::Kind kind, std::string subject) {
  return Remark{.kind = kind, .subject = std::move(subject)};
}

/// Whether a CPU runs an axis, or a loop, in vectors.
Remark verdictOnAxis(std::string axis, const Obstacle& obstacle);
Remark verdictOnLoop(ir::SiteId site, std::string variable, const Obstacle& obstacle);

/// The record as tests match it, such as `SharedLoop(j, 32, InRegisters)`.
std::string printRecord(const Remark& remark);

}  // namespace ndk::middle
