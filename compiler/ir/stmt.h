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
  Fmin,  ///< For floats. Unlike `Min` and `Max`, these two skip a NaN.
  Fmax,
  And,
  Or,
  Xor,
  /// `Stmt::userOperator`, with the element on its left. A run of accumulations, one for each of
  /// its components, makes one update. `orderUserUpdates` leaves none.
  User,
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
  /// `results` are `userOperator` of the first half of `operands` and the second. No `Function`
  /// has one.
  Apply,
  /// Has a CPU fetch the element at `indices`, which need not exist, into its cache.
  Prefetch,
  /// Declares `results` as the element at `indices` and those that follow it in memory. Several
  /// come only from lowering, and on a GPU are aligned to their size (2 to 16 bytes).
  Load,
  /// `results[0]` is a `uint64` that stands for the element, which need not exist.
  Address,
  /// A warp loads four matrices of 8 rows by 4 words from shared memory. Each thread names one
  /// row, and gets word `lane % 4` of row `lane / 4` of each matrix; or, with `isTransposed[0]`, of
  /// its transpose as 8 by 8 halves.
  LoadMatrix,
  Store,  ///< Writes `operands`, as `Load` reads.
  /// Starts a copy into shared memory. Its operands are an `Address`, a `bool` that is false for
  /// zeros in its place, and the `int32` constant 4, 8 or 16, for the bytes.
  CopyAsync,
  /// Sets the element, of type T, to `T(combine(C(element), operands[0]))`, where C is the
  /// operand's type. No `Function` has one.
  Accumulate,
  /// An indivisible update, with operands of the element's type. `results` is the old value, or
  /// empty. Half types compute in `float32`.
  Atomic,
  /// An atomic addition that all the items of a block or a task reach, so that a scan and one
  /// atomic can serve them all. Only a `Stage` has one.
  GroupScan,
  /// Brings the local `array` into scope. Until `normalise`, it may have the extents of the only
  /// part that is used as `operands`.
  Allocate,
  If,  ///< `operands[0]` picks `body` or `otherwise`.
  /// `results[0]` runs over `operands`: begin, end and step, evaluated once, as Python's range.
  /// In a `Function` the type may be `int32`, the step is positive and adding it never wraps.
  For,
  Loop,   ///< Repeats `body` until an `Exit` leaves it, or an item has failed.
  Scope,  ///< Runs `body`, which an `Exit` with the same `label` leaves.
  Exit,   ///< `break`, `continue` and `return`.
  /// Fails the call at `site` unless `operands[0]`. It may have the number of its item as well. No
  /// `Function` has one.
  Assert,
  Print,  ///< `text` is a C format whose `operands` are `int64`, `uint64` or `float64`.
  // Only in a partitioned `Kernel`, whose other statements run on the host.
  /// `body` is a nest, a time loop or a run of scalar code, which gets launches. It opens no scope.
  Part,
  /// Exchanges the addresses of the buffers `array` and `otherArray`. A `Function` may have one
  /// too.
  Swap,
  // Only in a `Stage`.
  /// Uses `operands[0]`, so that a load which may fail stays until it has its check. With a `text`,
  /// it holds the number of the item for those checks.
  Keep,
  /// `results[0]` is `operands[0]` of all the threads of a reduction group, under `combine`.
  GroupReduce,
  /// `body` runs once for each thread, however many items it has. It opens no scope.
  CooperativeCopy,
  // Only in the code of a thread or a task.
  Report,  ///< Writes an `rt::Failure`: the `int64` operands are its site, then its values.
  /// Every thread of the block must reach this same statement. With the `int32` operands `group`
  /// and `count`, only the threads from `group * count` up to the next group must: whole warps.
  Barrier,
  /// Every thread of the grid must reach this same statement. `array` starts with a `uint64` that
  /// the launch finds at 0. It may have a `bool` operand and result: once a thread has given true,
  /// the others get true without waiting, and must then end.
  GridBarrier,
  /// `results[0]` is `operands[0]`, of any type, in the thread of this warp whose lane is the
  /// `int32` `operands[1]`. All 32 threads must reach this same statement.
  Shuffle,
  /// Makes a group of the thread's copies since the last such statement, and waits until no more
  /// groups are under way than the `int32` constant `operands[0]`.
  AwaitCopies,
  /// A warp adds to a matrix of 16 by 8 sums the product of two that are 8 words deep. A word is a
  /// `float64`, or a `uint32` of `matrices.types`. With `g = lane / 4` and `t = lane % 4`, a thread
  /// gives the words (g, t), (g+8, t), (g, t+4) and (g+8, t+4) of the rows, words `t` and `t+4` of
  /// column `g`, and the sums (g, 2t), (g, 2t+1), (g+8, 2t) and (g+8, 2t+1), which it gets back.
  MultiplyMatrix,
  /// Four warps start to add the product of two swizzled tiles (see `kSwizzleBytes`) to 64 rows of
  /// sums. The operands are the tiles' `Address`es, and the sums: for each 8 columns of its warp's
  /// 16 rows, four as above. Only this statement and the next may take the results.
  StartProduct,
  /// Waits until no more of those are under way than the `int32` constant `operands[0]`. Any other
  /// operands are sums, which become results that may be read.
  AwaitProducts,
};

/// A swizzled tile is made of lines of this many bytes, and is as deep as one is long. A line holds
/// a row; or, in a transposed tile, one step of as many rows as fit, after which the lines of the
/// next rows follow. Chunk `c` of 16 bytes of line `l` lies at `c ^ l % 8`.
constexpr int kSwizzleBytes = 128;

/// The factors of a matrix unit's product: first that of the rows, then that of the columns.
struct Matrices {
  std::array<Type, 2> types = {};  ///< `float32` is cut to TF32.
  std::array<bool, 2> isTransposed = {};
};

enum class LoopKind : std::uint8_t {
  Serial,    ///< Nothing is known of how the iterations depend on each other.
  Parallel,  ///< They are items, so they may run in any order, and their count is not negative.
  Vector,    ///< As `Parallel`; a CPU runs them in SIMD lanes, `unroll` vectors at a time.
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
  ArrayId otherArray = ArrayId::None;
  /// Of an access, an `Assert`, an `Allocate` or a loop. No two statements of a `Kernel` share one.
  SiteId site = SiteId::None;
  Combine combine = Combine::Add;
  int userOperator = -1;  ///< An index into `Kernel::operators`.
  /// Of a `Scope` or an `Exit`. Of a loop, if not 0: the scope that it leaves once a check fails.
  /// Of an access in a resident `Function`: a number for the stage that it came from.
  int label = 0;
  /// `For`: unroll by this factor. 0 leaves it to the back end; 1 forbids it.
  int unroll = 0;
  /// `For`: if set, about how many iterations it makes, where its bounds do not tell. A size.
  Expr usualTrips;
  LoopKind loopKind = LoopKind::Serial;
  /// Float arithmetic may be reassociated: the outermost operation of a `Let` or an `Assign`, and
  /// the sums of a loop.
  bool reorder = false;
  /// `For`: its iterations depend on each other only through recurrences, and may be regrouped.
  bool isScan = false;
  /// `For`: it belongs to a tiled product, which decides how it is unrolled and how its sums stay
  /// accurate.
  bool isOfProduct = false;
  bool isTimeLoop = false;     ///< `Part`: it ends in a loop around the nests of a stencil.
  bool contends = false;       ///< `Accumulate`: other items may update the element.
  bool isNonTemporal = false;  ///< `Store`: a CPU need not keep the element in its cache.
  bool isZeroed = true;        ///< `Allocate`: the array starts as zeros, rather than undefined.
  Matrices matrices;
  std::string text;
  Block body;
  Block otherwise;

  bool isAccess() const { return kind >= StmtKind::Prefetch && kind <= StmtKind::GroupScan; }
  bool isWrite() const { return kind >= StmtKind::Store && kind <= StmtKind::GroupScan; }
  bool isAtomic() const { return kind == StmtKind::Atomic || kind == StmtKind::GroupScan; }
  bool isLoop() const { return kind == StmtKind::For || kind == StmtKind::Loop; }
  /// True if all the threads of a warp must reach it together.
  bool isOfWarp() const {
    return kind == StmtKind::LoadMatrix ||
           (kind >= StmtKind::Shuffle && kind != StmtKind::AwaitCopies);
  }
  bool isOverItems() const { return loopKind != LoopKind::Serial; }
  bool isVectorLoop() const { return loopKind == LoopKind::Vector; }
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

/// For `Add` to `Xor`, where `Fmin` and `Fmax` give `Math`. On `bool`, `Add` and `Max` mean or;
/// `Mul` and `Min` mean and.
Op operationOf(Combine combine, Type type);
/// For `Fmin` and `Fmax`.
inline MathFunction functionOf(Combine combine) {
  return combine == Combine::Fmin ? MathFunction::Fmin : MathFunction::Fmax;
}
/// `a` combined with `b` by that operation.
Expr combined(Combine combine, Expr a, Expr b);
/// The value that `combine` leaves every other unchanged by: -0 for a float sum.
Expr identityOf(Context& context, Combine combine, Type type);

}  // namespace ndk::ir
