#pragma once

#include <string>
#include <vector>

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// An index into `Kernel::arrays` or `Function::arrays`.
enum class ArrayId : std::int32_t { None = -1 };
/// An index into `Kernel::sites`.
enum class SiteId : std::int32_t { None = -1 };

/// How an accumulation or an atomic changes an element. Subtraction adds the negation.
enum class Combine : std::uint8_t {
  Add,
  Mul,
  Min,
  Max,
  And,
  Or,
  Xor,
  // Atomics only, as in CUDA.
  Exchange,
  CompareExchange,  ///< The operands are the expected and the new value; bits are compared.
  Increment,
  Decrement,
};

/// A statement's `results` are in scope to the end of its block; a `For`'s only in its body.
enum class StmtKind : std::uint8_t {
  Let,     ///< Declares `results[0]`, mutable or not, as `operands[0]`.
  Assign,  ///< Sets the mutable `target` to `operands[0]`.
  /// Declares `results` as the element at `indices` and those that follow it in memory. Several
  /// come only from scheduling, and on a GPU are aligned to their size (2 to 16 bytes).
  Load,   ///< With `acrossItems`, a CPU only prefetches the element, which need not exist.
  Store,  ///< Writes `operands`, likewise. With `acrossItems`, a CPU need not cache them.
  /// Sets the element, of type T, to `T(combine(C(element), operands[0]))`, where C is the
  /// operand's type. Whether other items may meet there is a fact of the analysis. Scheduling
  /// removes it.
  Accumulate,
  /// An indivisible update, with operands of the element's type. `results` is the old value, or
  /// empty. Half types compute in `float32`.
  Atomic,
  Allocate,  ///< Brings the local `array` into scope: all zeros, unless `acrossItems`.
  If,        ///< `operands[0]` picks `body` or `otherwise`.
  /// `results[0]` runs over `operands`: begin, end and step, evaluated once, as Python's range.
  /// In a `Function` the type may be `int32`, the step is positive and adding it never wraps.
  For,
  Loop,    ///< Repeats `body` until an `Exit` leaves it, or an item has failed.
  Scope,   ///< Runs `body`, which an `Exit` with the same `label` leaves.
  Exit,    ///< `break`, `continue` and `return`.
  Assert,  ///< Fails the call at `site` unless `operands[0]`. Scheduling removes it.
  Print,   ///< `text` is a C format whose `operands` are `int64`, `uint64` or `float64`.
  // Only in a `Function`.
  Report,   ///< Writes an `rt::Failure`: the `int64` operands are its site, then its values.
  Barrier,  ///< Every thread of the block must reach this same statement.
  /// `results[0]` is `operands[0]`, of any type, in the thread of this warp whose lane is the
  /// `int32` `operands[1]`. All 32 threads must reach this same statement.
  Shuffle,
};

struct Stmt;
using Block = std::vector<Stmt>;

/// One record serves every kind, so that one traversal does too. The functions below build them.
struct Stmt {
  StmtKind kind = StmtKind::Let;
  std::vector<Expr> results;
  std::vector<Expr> operands;
  /// `int64`, one for each dim. In a `Function`: one `int32` or `int64` offset, in elements.
  std::vector<Expr> indices;
  Expr target;
  ArrayId array = ArrayId::None;
  /// Of an access, an `Assert`, or a loop in the source. No two statements of a `Kernel` share one.
  SiteId site = SiteId::None;
  Combine combine = Combine::Add;
  int label = 0;
  /// `For`, in a `Function`: unroll by this factor. 0 leaves it to the back end; 1 forbids it.
  int unroll = 0;
  /// `Let` and `Assign`, in a `Function`: the outermost operation may be reassociated.
  /// A loop, during scheduling: its float sums may be taken in any order.
  bool reorder = false;
  /// `For`: its iterations are items; a CPU runs them in SIMD lanes, `unroll` vectors at a time.
  /// In scheduling, `Accumulate`: other items may meet there; `Atomic`: a block makes it together.
  bool acrossItems = false;
  std::string text;
  Block body;
  Block otherwise;

  bool isAccess() const { return kind >= StmtKind::Load && kind <= StmtKind::Atomic; }
  bool isLoop() const { return kind == StmtKind::For || kind == StmtKind::Loop; }
  bool isWrite() const { return kind >= StmtKind::Store && kind <= StmtKind::Atomic; }
};

/// The element that an access names.
struct Element {
  ArrayId array = ArrayId::None;
  std::vector<Expr> indices;
  SiteId site = SiteId::None;
};

Stmt makeLet(Expr variable, Expr value);
Stmt makeAssign(Expr variable, Expr value);
Stmt makeLoad(Expr variable, Element element);
Stmt makeStore(Element element, Expr value);
Stmt makeAccumulate(Element element, Combine combine, Expr value);
/// `old` may be null.
Stmt makeAtomic(Expr old, Element element, Combine combine, std::vector<Expr> operands);
Stmt makeAllocate(ArrayId array);
Stmt makeIf(Expr condition, Block body, Block otherwise = {});
Stmt makeFor(Expr variable, Expr begin, Expr end, Expr step, Block body);
Stmt makeLoop(Block body);
Stmt makeScope(int label, Block body);
Stmt makeExit(int label);
Stmt makeAssert(Expr condition, SiteId site);
Stmt makePrint(std::string format, std::vector<Expr> operands);
Stmt makeBarrier();
Stmt makeShuffle(Expr variable, Expr value, Expr lane);

/// `a` combined with `b`, for `Add` to `Xor`. On `bool`, `Add` and `Max` mean or; `Mul` and `Min`
/// mean and.
Expr combined(Combine combine, Expr a, Expr b);
/// The value that `combine` leaves every other unchanged by: -0 for a float sum.
Expr identityOf(Context& context, Combine combine, Type type);

}  // namespace ndk::ir
