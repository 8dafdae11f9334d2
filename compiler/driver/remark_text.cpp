#include "compiler/driver/remark_text.h"

#include <fmt/format.h>

namespace ndk::driver {
namespace {

using ir::Role;
using middle::Remark;

struct Phrase {
  const char* text = "";
  const char* lead = ", ";       ///< Before the first part.
  const char* separator = ", ";  ///< Between parts.
};

Phrase phraseFor(Remark::Kind kind) {
  using enum Remark::Kind;
  // clang-format off
  switch (kind) {
    case LittleWork: return {"there is little work, so one plain variant serves any small call"};
    case FixedSize: return {"{subject} is small, so the code is compiled for the value {count}"};
    case BlockShapeIgnored:
      return {"@block is not followed: a float sum needs threads of its own choosing"};
    case CheckDropped: return {"at these sizes the check cannot fail, so it is left out"};
    case PromotedUpdate: return {"accumulated in a register, and written once after the loop"};
    case FoldedFill: return {"starts from the initial value, so the output needs no fill"};
    case ReductionTree:
      return {"accumulated by a reduction tree, in a fixed order and without atomics"};
    case PrivateCopies: return {"accumulated in private copies, which are then combined in order"};
    case AtomicUpdates: return {"accumulated by an atomic for each update"};
    case Shadow: return {"accumulated in a {subject} copy, and rounded once"};
    case WideLocalSum: return {"this sum may be long, so it is carried in float64"};
    case Dithered: return {"this sum may be long, so its rounding errors are made to cancel"};
    case LoopAsAxis: return {"the iterations of this loop are independent, so it runs as an axis"};
    case SplitReduction:
      return {"there are few items, so the loop over {subject} is split into chunks"};
    case RunsBeforeSplit: return {"this loop runs once, before the chunks of a later one"};
    case BlockedSum: return {"a sum in this loop may be long, so it is made in blocks"};
    case Block: return {"a block has {count} thread{s}", ": ", "; "};
    case Grid: return {"the grid has {subject} block{s}"};
    case SharedLoop: return {"{count} threads share the loop over {subject}"};
    case SerialLoop: return {"one thread runs this loop in order", ", because "};
    case StripMined: return {"a thread fetches {count} iterations of this loop at a time"};
    case Search:
      return {"this search keeps only its best iteration, so the iterations may run in any order"};
    case FoldedRows:
      return {"rows do not start on 16-byte boundaries, "
              "so every {count} of them are summed as one long row"};
    case ShiftedTiles: return {"tiles are shifted so that this starts on a 16-byte boundary"};
    case CachedRead: return {"loaded by the whole block, a tile at a time, through shared memory"};
    case SharedBins:
      return {"accumulated in private bins: {count} cop{ies} in each block's shared memory"};
    case BlockScan: return {"a scan over the block hands out the values, with one atomic a block"};
    case NotWidened: return {"accesses are not widened", ": "};
    case TaskItems: return {"a task is up to {count} item{s}"};
    case TaskTile: return {"a task is a tile", " of ", " by "};
    case VectorAxis: return {"vectorised along {subject}"};
    case ScalarAxis: return {"not vectorised along {subject}", ": "};
    case VectorLoop: return {"the loop over {subject} is vectorised"};
    case ScalarLoop: return {"the loop over {subject} is not vectorised", ": "};
    case JammedRows: return {"{count} items along {subject} share their loads"};
    case BlockedLoop:
      return {"a task takes {count} iterations of the loop over {subject} at a time"};
    case PeeledEdges: return {"the interior runs apart from the edges, without their tests"};
    case Panel: return {"copied to a panel that stays in the cache"};
    case KeptCalls:
      return {"this loop reuses the results of a function that an earlier one called"};
    case NonTemporalStore:
      return {"written straight to memory, since it is too large to stay in the cache"};
    case TaskScan: return {"the items of a task take their places together, with one atomic"};
    case Along: return {"{count} along {subject}"};
    case AdjacentItems: return {"{count} adjacent items each"};
    case Repeats: return {"{count} times over"};
    case ThreadsPerItem: return {"{count} for each item"};
    case AdjacentIterations: return {"{count} adjacent iterations at a time"};
    case InRegisters: return {"with its values held in registers"};
    case CarriedValue: return {"each iteration needs `{subject}` from the one before"};
    case OrderedSum: return {"`{subject}` is summed in order"};
    case OrderedProduct: return {"`{subject}` is multiplied in order"};
    case SharedElement: return {"iterations may share an element of `{subject}`"};
    case EndsEarly: return {"it can end early"};
    case Prints: return {"it prints"};
    case DivergentExits:
      return {"items leave loops at different times; "
              "a `for` over a range, without `break`, would allow it"};
    case IndexedLocal:
      return {"a local array has an index that is not known when compiling; "
              "scalars would allow it"};
    case RaggedLoop: return {"a loop's length differs between items"};
    case UnalignedRows:
      return {"rows do not start on 16-byte boundaries; "
              "padding the last dim to 16 bytes would allow it"};
    case MakesAtomics: return {"it makes atomic updates"};
    case UnknownStrides:
      return {"this variant serves any strides of `{subject}`, and there is little arithmetic"};
    case Strided: return {"`{subject}` is not contiguous along it, and there is little arithmetic"};
    case Interleaved:
      return {"`{subject}` is not contiguous along it, and there is little arithmetic, "
              "so it is left to LLVM's vectoriser"};
    case InnerLoopIsContiguous: return {"a loop inside it is the contiguous one"};
    case ItemLoopIsContiguous: return {"a loop within each item is the contiguous one"};
    case AxisOfChunks: return {"each is a chunk of a loop"};
    case ShortAxis: return {"it is too short"};
    case Overridden: return {"NDK_TUNE forbids it"};
    case IndivisibleValue: return {"`{subject}` cannot be split into a part for each lane"};
    case LongCode: return {"its code is too long to compile as vectors"};
    case FailureLeavesLoop: return {"a failed check in it ends a loop around it"};
    case LargeLocals: return {"its local arrays are too large for each lane to have its own"};
    case NoVectorForm: return {"it prints, or makes atomic updates"};
    case UniformUpdate: return {"its iterations read and write one element of `{subject}`"};
  }
  // clang-format on
  return {};
}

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
    case Role::Fill: return "filling {}";
    case Role::BorderFill: return "filling the border of {}";
    case Role::WidenShadow: return "widening {}";
    case Role::RoundShadow: return "rounding {}";
  }
  return "";
}

}  // namespace

std::string inWords(const Remark& remark) {
  const Phrase phrase = phraseFor(remark.kind);
  const bool isOne = remark.count == 1 || remark.subject == "1";
  std::string text = fmt::format(fmt::runtime(phrase.text), fmt::arg("subject", remark.subject),
                                 fmt::arg("count", remark.count), fmt::arg("s", isOne ? "" : "s"),
                                 fmt::arg("ies", isOne ? "y" : "ies"));
  for (const Remark& part : remark.parts)
    text += (&part == &remark.parts.front() ? phrase.lead : phrase.separator) + inWords(part);
  if (remark.role == Role::Main) return text;
  return fmt::format("a launch for {}: {}",
                     fmt::format(fmt::runtime(purposeOf(remark.role)), remark.subject), text);
}

}  // namespace ndk::driver
