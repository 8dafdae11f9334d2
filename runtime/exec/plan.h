#pragma once

#include <vector>

#include "runtime/device/backend.h"
#include "runtime/exec/variant_set.h"

namespace ndk::rt {

/// All that can be worked out for a call without its addresses, and without those of its scalars
/// that no size reads. It belongs to one thread, and its memory serves one call after another.
struct Plan {
  /// One parameter.
  struct Slot {
    enum class Kind : std::uint8_t { Passed, Value, Result, Scratch };
    Kind kind = Kind::Passed;
    DType type = DType::Float32;
    bool written = false;
    bool zeroed = false;
    /// `Passed`: the bytes that it spans, from its first element.
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::size_t bytes = 0;   ///< `Result` and `Scratch`.
    std::size_t offset = 0;  ///< `Scratch`: in the arena.

    // Set anew for each call.
    void* address = nullptr;
    Bits bits;
  };

  struct Temporary {
    std::size_t offset = 0;   ///< In the arena.
    bool varies = false;      ///< Its size depends on a variable, so it is not in the arena.
    void* address = nullptr;  ///< Set anew for each call.
  };

  /// A step outside every repeat.
  struct PlannedStep {
    const Step* step = nullptr;
    /// Set, with its `Size` words, for a launch that comes before any other kind of step.
    std::optional<Launch> launch;
  };

  Placement placement;
  Backend* backend = nullptr;
  const LoadedVariant* loaded = nullptr;
  Binding binding;
  Evaluator sizes;

  std::vector<Slot> slots;
  std::vector<Temporary> temporaries;
  std::size_t arenaBytes = 0;
  std::vector<PlannedStep> steps;
  std::vector<std::uint64_t> words;
  std::vector<std::uint64_t> repeatedWords;  ///< Those of a launch that is planned as it runs.

  bool repeats = false;  ///< Some step is no launch.
  bool fetches = false;
  bool takesLong = false;  ///< Long enough to tell the caller of.
};

/// Completes a plan whose `placement` and `binding` are set. Throws the `BoundsError` or the
/// `ArgumentError` of a launch check that fails.
void makePlan(const Signature& signature, VariantSet& variants, const Call& call, Plan& plan);

/// `bytes`, rounded up for the arena's alignment. Throws `DeviceError` if no memory is that large.
std::size_t roomFor(Wide bytes);

/// Evaluates the sizes of a launch, putting its `Size` words in `words`. Nothing if it is skipped.
std::optional<Launch> planLaunch(Plan& plan, const Step& step, std::span<std::uint64_t> words);

}  // namespace ndk::rt
