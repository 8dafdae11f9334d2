#include "compiler/driver/remark_text.h"

#include <fmt/format.h>

namespace ndk::driver {
namespace {

using ir::Role;
using middle::Remark;
using enum Remark::Kind;

struct Phrase {
  Remark::Kind kind;
  const char* text = "";
  const char* lead = ", ";       ///< Before the first part.
  const char* separator = ", ";  ///< Between parts.
};

// clang-format off
constexpr Phrase kPhrases[] = {
    {LittleWork, "there is little work, so one plain variant serves any small call"},
    {FixedSize, "{subject} is small, so the code is compiled for the value {count}"},
    {BlockShapeIgnored, "@block is not followed: a float sum needs threads of its own choosing"},
    {UnrolledSteps, "each step along {subject} is compiled by itself, since they do different things"},
    {NestPart, "stage {count} runs this nest on the whole device"},
    {ScalarPart, "stage {count} runs the scalar code from here on"},
    {HostLoop, "this loop runs the stages in it, one after another"},
    {Waits, "data decides what runs next, so the host waits for the GPU here, and the call "
     "cannot be captured in a graph"},
    {SwapsBuffers, "the arrays exchange their addresses, so nothing is copied"},
    {StridedNest, "the bounds lie on the device, so a fixed grid steps through the items"},
    {Fused, "this nest is fused with the one before"},
    {NotFused, "this nest is not fused with the one before", ", because "},
    {WaitsUnlessCaptured, "data decides what runs next, so the host waits for the GPU here; "
     "captured in a graph, the call runs as one slower stage"},
    {ItemsInTurn, "there are few items, with large nests, so they take turns on the whole device"},
    {ItemPerBlock, "a block of {count} threads runs each item, and shares its nests"},
    {SharedNest, "the threads of the item's block share this nest", ": "},
    {NotFlat, "one of them has a loop, a serial or ragged axis, a jump or a `printf`"},
    {OtherItems, "their axes differ"},
    {CrossesItems, "an item may use an element of `{subject}` that another writes"},
    {CodeBetween, "the code between them must run after the first"},
    {BothMayFail, "both have checks that can fail"},
    {OwnPlans, "each does better with a plan of its own"},
    {Resident, "a loop stays on the GPU: one launch runs its {count} stage{s} again and again"},
    {NotResident, "a loop does not stay on the GPU", ", because "},
    {TimeTiles, "one pass over memory takes up to {count} step{s} of this loop, "
     "on tiles of {subject} cells"},
    {NoTimeTiles, "each step of this loop makes its own passes over memory", ", because "},
    {Wavefront, "these {count} loops run as a wavefront, whose points are independent"},
    {BlockedSolve, "this loop takes {count} iterations at a time, which share the pass over earlier results"},
    {SumsShareRead, "the sums along the rows and down the columns share one pass over memory"},
    {LongLaunches, "its stages take much longer than their launches"},
    {HostNeedsState, "the host needs a variable, an address or a size that it changes"},
    {ExceedsBlock, "its stages together need more than one block may have"},
    {NoStencil, "it has a sum over items, a check, a long loop or other code that is no stencil"},
    {NotNeighbour, "an index of `{subject}` is not the item's own plus a constant"},
    {WideReach, "a step reaches too far, or needs too many values, for a tile"},
    {FitsInCache, "its arrays fit in the cache"},
    {FewSteps, "it has few steps"},
    {TiledProduct, "this product is computed in tiles of {subject}, {count} iterations at a time"},
    {OnMatrixUnits, "on the matrix units, in {subject}"},
    {ByWarpGroups, "four warps to an instruction"},
    {SplitFactor, "with a wider factor as a sum of parts"},
    {PackedFactor, "this factor is first written out, so that tiles of it load fast"},
    {SkipsTiles, "the tiles that lie outside the triangle are skipped"},
    {Symmetric, "the product is symmetric, so only half of it is computed"},
    {RowsFollow, "each thread takes the sums of one row in order, a tile at a time"},
    {SecondProduct, "this loop is a second product, whose weights never leave the block"},
    {RunningScale, "the sums are rescaled once for a tile, by its maximum of `{subject}`"},
    {StageForEachNest, "an item has a large product, so each of its nests is a launch for all the items"},
    {InBuffer, "`{subject}` lies in working buffer {count}"},
    {InTarget, "`{subject}` needs no memory: it is written where it is assigned to"},
    {InVariable, "`{subject}` needs no memory: each item keeps its element in a register"},
    {Recomputed, "`{subject}` needs no memory: its elements are computed where they are used"},
    {InItemMemory, "`{subject}` lies in each item's own memory, with room for {count} element{s}"},
    {InBufferPerItem, "`{subject}` lies in a working buffer, which has a part for each item"},
    {InSharedMemory, "`{subject}` lies in shared memory, where it takes {count} bytes"},
    {Workers, "the locals are large, so a fixed number of workers take the items in turn"},
    {CheckDropped, "at these sizes the check cannot fail, so it is left out"},
    {PromotedUpdate, "{access} is accumulated in a register, and written once after the loop"},
    {FoldedFill, "{access} takes in the initial value, which saves a launch to fill the output"},
    {ReductionTree, "{access} is accumulated by a reduction tree, in a fixed order and without atomics"},
    {PrivateCopies, "{access} is accumulated in private copies, which are then combined in order"},
    {AtomicUpdates, "{access} is accumulated by an atomic for each update"},
    {Shadow, "{access} is accumulated in a {subject} copy, and rounded once"},
    {WideLocalSum, "this sum may be long, so it is carried in float64"},
    {Dithered, "this sum may be long, so its rounding errors are made to cancel"},
    {CarriedElement, "{access} is kept in a register from one iteration to the next"},
    {MergedRuns, "up to {count} neighbours with the same index are combined before the atomic"},
    {WarpCopies, "each warp sums its terms into a private copy, and those are combined in order"},
    {LoopAsAxis, "the iterations of this loop are independent, so it runs as an axis"},
    {SplitReduction, "there are too few results to fill the device, so the loop over {subject} is split into chunks"},
    {RunsBeforeSplit, "this loop runs once, before the chunks of a later one"},
    {BlockedSum, "a sum in this loop may be long, so it is made in blocks"},
    {Scan, "`{subject}` is carried as a scan, so the iterations can be regrouped"},
    {GuardedScan,
     "`{subject}` is carried as a scan, so the iterations can be regrouped, "
     "but they run in order where its factors would make it grow"},
    {SplitScan, "there are too few scans to fill the device, so the one over {subject} is split into chunks"},
    {SharedWork, "this loop does not depend on {subject}, so it runs once for all the items along it"},
    {LongRows, "rows that are far longer than the rest are cut into pieces, which all threads share"},
    {StagedRows, "each thread walks its own row, {count} elements at a time through shared memory"},
    {FewThreads, "only about {count} thread{s} can work on this loop", ", because "},
    {LocalMemory,
     "`{subject}` lies in local memory, since an index of it is not known when compiling"},
    {TooManyScans, "over {count} loops in a row could be scans, which is too many to compile, so they all run in order"},
    {Block, "a block has {count} thread{s}", ": ", "; "},
    {Grid, "the grid has {subject} block{s}"},
    {SharedLoop, "{count} threads share the loop over {subject}"},
    {SerialLoop, "one thread runs this loop in order", ", because "},
    {StripMined, "a thread fetches {count} iterations of this loop at a time"},
    {Search, "this search keeps only its best iteration, so the iterations may run in any order"},
    {FoldedRows, "rows do not start on 16-byte boundaries, "
     "so every {count} of them are summed as one long row"},
    {ShiftedTiles, "tiles are shifted so that this starts on a 16-byte boundary"},
    {CachedRead, "loaded by the whole block, a tile at a time, through shared memory"},
    {SharedBins, "accumulated in private bins: {count} cop{ies} in each block's shared memory"},
    {BlockScan, "a scan over the block hands out the values, with one atomic a block"},
    {NotWidened, "accesses are not widened", ": "},
    {TaskItems, "a task is up to {count} item{s}"},
    {TaskTile, "a task is a tile", " of ", " by "},
    {VectorAxis, "vectorised along {subject}"},
    {ScalarAxis, "not vectorised along {subject}", ": "},
    {VectorLoop, "the loop over {subject} is vectorised"},
    {ScalarLoop, "the loop over {subject} is not vectorised", ": "},
    {JammedRows, "{count} items along {subject} share their loads"},
    {BlockedLoop, "a task takes {count} iterations of the loop over {subject} at a time"},
    {PeeledEdges, "the interior runs apart from the edges, without their tests"},
    {Panel, "copied to a panel that stays in the cache"},
    {KeptCalls, "this loop reuses the results of a function that an earlier one called"},
    {NonTemporalStore, "written straight to memory, since it is too large to stay in the cache"},
    {TaskScan, "the items of a task take their places together, with one atomic"},
    {Along, "{count} along {subject}"},
    {AdjacentItems, "{count} adjacent items each"},
    {Repeats, "{count} times over"},
    {ThreadsPerItem, "{count} for each item"},
    {AdjacentIterations, "{count} adjacent iterations at a time"},
    {InRegisters, "with its values held in registers"},
    {CarriedValue, "each iteration needs `{subject}` from the one before"},
    {OrderedSum, "`{subject}` is summed in order"},
    {OrderedProduct, "`{subject}` is multiplied in order"},
    {SharedElement, "iterations may share an element of `{subject}`"},
    {EndsEarly, "it can end early"},
    {Prints, "it prints"},
    {DivergentExits, "items leave loops at different times; "
     "a `for` over a range, without `break`, would allow it"},
    {IndexedLocal, "a local array has an index that is not known when compiling; "
     "scalars would allow it"},
    {RaggedLoop, "a loop's length differs between items"},
    {UnalignedRows, "rows do not start on 16-byte boundaries; "
     "padding the last dim to 16 bytes would allow it"},
    {IrregularIndex, "an index does not move in even steps from one item to the next"},
    {MakesAtomics, "it makes atomic updates"},
    {UnknownStrides,
     "this variant serves any strides of `{subject}`, and there is little arithmetic"},
    {Strided, "`{subject}` is not contiguous along it, and there is little arithmetic"},
    {Interleaved, "`{subject}` is not contiguous along it, and there is little arithmetic, "
     "so it is left to LLVM's vectoriser"},
    {InnerLoopIsContiguous, "a loop inside it is the contiguous one"},
    {ItemLoopIsContiguous, "a loop within each item is the contiguous one"},
    {AxisOfChunks, "each is a chunk of a loop"},
    {ShortAxis, "it is too short"},
    {Overridden, "NDK_TUNE forbids it"},
    {IndivisibleValue, "`{subject}` cannot be split into a part for each lane"},
    {LongCode, "its code is too long to compile as vectors"},
    {FailureLeavesLoop, "a failed check in it ends a loop around it"},
    {LargeLocals, "its local arrays are too large for each lane to have its own"},
    {NoVectorForm, "it prints, or makes atomic updates"},
    {UniformUpdate, "its iterations read and write one element of `{subject}`"},
};
// clang-format on

/// Each kind has its phrase at its own position.
constexpr bool phrasesAreInOrder() {
  for (size_t k = 0; k < std::size(kPhrases); ++k) {
    if (kPhrases[k].kind != Remark::Kind(k)) return false;
  }
  return std::size(kPhrases) == size_t(UniformUpdate) + 1;
}
static_assert(phrasesAreInOrder());

/// `{}` stands for the stage's subject.
const char* purposeOf(Role role) {
  switch (role) {
    case Role::Main: break;
    case Role::SeparateSums: return "the accumulations into {}";
    case Role::ItemSums: return "reducing the items' sums";
    case Role::ClearCopies: return "clearing the private copies";
    case Role::CombineCopies: return "combining the private copies of {}";
    case Role::LoopsBeforeSplit: return "the loops before the one that is split";
    case Role::CombineChunks: return "combining the chunks";
    case Role::FoldRows: return "folding the long rows";
    case Role::Tail: return "the last few items";
    case Role::SharedWork: return "the loops that items would repeat";
    case Role::Decisions: return "the tests on which a scan depends";
    case Role::SummariseChunks: return "summarising the chunks of a scan";
    case Role::ChainChunks: return "finding where those chunks start";
    case Role::ListLongRows: return "listing the long rows";
    case Role::LongRows: return "the long rows";
    case Role::PackFactor: return "writing out a factor";
    case Role::FinishProduct: return "what follows the product";
    case Role::Fill: return "filling {}";
    case Role::BorderFill: return "filling the border of {}";
    case Role::WidenShadow: return "widening {}";
    case Role::RoundShadow: return "rounding {}";
  }
  return "";
}

}  // namespace

const char* adviceOn(const Remark& remark) {
  if (remark.kind == LocalMemory)
    return "index it by constants or in short loops of constant length; `@static` makes a size "
           "constant";
  if (remark.kind != FewThreads) return nullptr;
  switch (remark.parts[0].kind) {
    case OrderedSum:
      return "a sum is regrouped only without `@strict`, in `float32` or wider, and if it is not "
             "read both before and after its step";
    case OrderedProduct: return "make the loop an axis, so that the product may be regrouped";
    case SharedElement:
      return "if the order does not matter, make the loop an axis, and its updates accumulations";
    case EndsEarly: return "let it run to its end, and keep the first match with `at = min(at, j)`";
    case Prints: return "print after the loop";
    default:
      return "if the step is associative, write it as a `@reduction`; else put more problems in "
             "one call";
  }
}

std::string inWords(const Remark& remark, std::string_view access) {
  const Phrase& phrase = kPhrases[size_t(remark.kind)];
  const bool isOne = remark.count == 1 || remark.subject == "1";
  std::string text =
      fmt::format(fmt::runtime(phrase.text), fmt::arg("subject", remark.subject),
                  fmt::arg("access", access), fmt::arg("count", remark.count),
                  fmt::arg("s", isOne ? "" : "s"), fmt::arg("ies", isOne ? "y" : "ies"));
  for (const Remark& part : remark.parts)
    text +=
        (&part == &remark.parts.front() ? phrase.lead : phrase.separator) + inWords(part, access);
  if (remark.role == Role::Main) return text;
  return fmt::format("a launch for {}: {}",
                     fmt::format(fmt::runtime(purposeOf(remark.role)), remark.subject), text);
}

}  // namespace ndk::driver
