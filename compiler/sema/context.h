#pragma once

#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "compiler/sema/budget.h"
#include "compiler/sema/indexing.h"
#include "compiler/sema/places.h"
#include "compiler/sema/scopes.h"

namespace ndk::sema {

using Node = syntax::Expr;
using Nodes = std::span<const Node* const>;

/// What an expression may do: in a signature or a constant, it can emit no statement.
enum class Mode : std::uint8_t { Body, Size, Fixed };
/// Whether the value of an expression is wanted, or only its effects.
enum class Use : std::uint8_t { Value, Discard };

/// The axes of a kernel or of a written nest that are not serial.
struct ParallelAxes {
  std::uint32_t position = 0;  ///< In the source; 0 for the kernel's.
  std::vector<ir::Axis> axes;
};

/// What the `lower` functions share while they type one kernel, func or constant and emit its IR,
/// in one walk. Checking is the same walk, with whatever depends on the instance left unknown.
/// The functions that take a context recurse as deeply as the source nests, so those with large
/// stack frames are marked `noinline`.
struct Context {
  Context(Unit& unit, ir::Kernel& kernel) : unit(unit), kernel(kernel) {
    kernel.context = unit.context;
  }
  Context(const Context&) = delete;

  Unit& unit;
  ir::Kernel& kernel;
  Reporter& reporter = unit.reporter;
  ir::Context& exprs = *unit.context;

  Emitter out{kernel};
  Budget budget{reporter, exprs, out};
  Scopes scopes{unit};
  Undecided undecided;
  Places places{kernel, out, reporter, undecided};
  Indexing indexing;
  Mode mode = Mode::Body;
  std::vector<ParallelAxes> nests;             ///< Those around the code that is being lowered.
  std::vector<const syntax::Kernel*> kernels;  ///< The kernel, then those that are being inlined.
  /// The number in `kernel.operators` of each `@reduction`, by its func, its type and its shape.
  std::map<std::tuple<const syntax::Func*, Type, std::vector<std::uint32_t>>, int> operators;
  std::vector<CallSite> calls;  ///< Those that were checked without being inlined.
};

inline Operation operationAt(const Context& cx, const syntax::Name& name) {
  return {cx.reporter, name.text, name.range};
}

}  // namespace ndk::sema
