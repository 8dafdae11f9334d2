#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/descriptor/size_expr.h"
#include "runtime/support/types.h"

/// Expressions are pure, total and interned: equal ones are the same node. They form a DAG, so a
/// traversal must remember the nodes it has seen.
namespace ndk::ir {

using Type = DType;

/// Unless noted, operands and result have one type. Half types take part only in `Select`,
/// `Convert` and `Bitcast`; complex ones only in `Select`, `Complex`, `Real` and `Imag`.
enum class Op : std::uint8_t {
  Constant,
  Variable,
  Size,         ///< An `int64` fact of the call: `Expr::sizeLeaf()`.
  Scalar,       ///< The scalar input `Expr::tag()`.
  ThreadIndex,  ///< `int32`; GPU blocks have one dim.
  BlockIndex,   ///< `int32`, along grid dim `Expr::tag()`.
  Neg,
  Not,  ///< Bitwise; logical on `bool`.
  Add,  ///< Integers wrap.
  Sub,
  Mul,
  Div,       ///< Integers truncate, a zero divisor gives 0, and minimum / -1 wraps.
  Rem,       ///< Integers only; a zero divisor gives 0.
  FloorDiv,  ///< Integers only, as `Div` but rounding down.
  Mod,       ///< Integers only, as `Rem` but with the divisor's sign.
  Min,       ///< Propagates NaN, and orders -0 below +0.
  Max,
  And,  ///< Integers and `bool`; both sides are evaluated.
  Or,
  Xor,
  Shl,  ///< A count that is negative, or the width or more, shifts everything out.
  Shr,
  Eq,  ///< Comparisons give `bool`. Only `Ne` is true of NaN.
  Ne,
  Lt,
  Le,
  Select,   ///< (condition, then, otherwise)
  Convert,  ///< Float to integer saturates and gives 0 for NaN; to `bool` is `!= 0`.
  Bitcast,  ///< Between integer and float types of one size.
  Complex,  ///< (real, imaginary)
  Real,
  Imag,
  Math,   ///< `Expr::function()` of up to three operands.
  Remap,  ///< (index, extent): the index in `[0, extent)` under `Expr::boundary()`; 0 if empty.
};

/// On `float32` or `float64`, with C's meanings, unless noted.
// clang-format off
enum class MathFunction : std::uint8_t {
  Abs, Fmin, Fmax,
  Product,  ///< Rounded by itself: it is never fused with a sum.
  Floor, Ceil, Trunc, Round, Rint, Sqrt, Rsqrt, Cbrt, Exp, Exp2, Exp10, Expm1,
  Log, Log2, Log10, Log1p, Pow, Hypot, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh,
  Asinh, Acosh, Atanh, Erf, Erfc, J0, J1, Y0, Y1,
  Erfinv, Erfcinv, Erfcx, Normcdf, Sinpi, Cospi,  ///< Only libdevice has these.
  Digamma, I0e, I1e, K0, K1,                      ///< No library has these.
  Tgamma, Lgamma, Fma, Fmod, Copysign,
  Ldexp,          ///< The second operand is `int32`.
  FrexpFraction,
  FrexpExponent,  ///< Gives `int32`: 0 for zero, infinity and NaN.
  Popcount, Clz, Ctz,  ///< On any integer type, giving that type; the last two give its width for 0.
};
// clang-format on

/// What lies outside a dim, with the meanings of scipy.ndimage. `Remap` takes the last four.
enum class Boundary : std::uint8_t { None, Constant, Nearest, Wrap, Reflect, Mirror };

class Context;
struct Node;

/// A handle to a node, valid as long as its `Context`. It may be null.
class Expr {
 public:
  Expr() = default;
  explicit Expr(const Node* node) : node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  /// Identity. `eq` builds a comparison.
  bool operator==(const Expr&) const = default;

  Op op() const;
  Type type() const;
  Context& context() const;
  /// Counts up from 0 in a context, so it gives an order that is the same in every run.
  std::uint32_t id() const;
  /// 1 for a leaf.
  int depth() const;
  std::span<const Expr> operands() const;
  Expr operator[](std::size_t i) const { return operands()[i]; }

  int tag() const;
  MathFunction function() const { return static_cast<MathFunction>(tag()); }
  Boundary boundary() const { return static_cast<Boundary>(tag()); }
  rt::SizeNode sizeLeaf() const;
  /// Of a `Constant`.
  Bits bits() const;
  /// The value of an integer or `bool` constant, as `int64`.
  std::optional<std::int64_t> integer() const;
  bool is(std::int64_t value) const { return integer() == value; }

  /// Of a `Variable`; for printing only.
  const std::string& name() const;
  /// True of a variable that `Assign` may change, and of any expression that reads one.
  bool isMutable() const;
  /// True if the value is fixed for a launch: every leaf is a `Constant`, `Size` or `Scalar`.
  bool isLaunchInvariant() const;

 private:
  const Node* node_ = nullptr;
};

struct Node {
  Context* context = nullptr;
  std::uint32_t id = 0;
  int depth = 1;
  Op op = Op::Constant;
  Type type = Type::Int64;
  bool isMutable = false;
  bool isLaunchInvariant = true;
  std::uint8_t arity = 0;
  int tag = 0;
  Bits bits;
  std::array<Expr, 3> operands;
  const std::string* name = nullptr;
};

inline Op Expr::op() const { return node_->op; }
inline Type Expr::type() const { return node_->type; }
inline Context& Expr::context() const { return *node_->context; }
inline std::uint32_t Expr::id() const { return node_->id; }
inline int Expr::depth() const { return node_->depth; }
inline std::span<const Expr> Expr::operands() const {
  return {node_->operands.data(), node_->arity};
}
inline int Expr::tag() const { return node_->tag; }
inline Bits Expr::bits() const { return node_->bits; }
inline const std::string& Expr::name() const { return *node_->name; }
inline bool Expr::isMutable() const { return node_->isMutable; }
inline bool Expr::isLaunchInvariant() const { return node_->isLaunchInvariant; }

/// Owns expressions. One thread at a time may build in it; any may read.
class Context {
 public:
  Context();
  ~Context();

  Expr constant(Type type, Bits bits);
  /// `value`, converted to any type.
  Expr integer(std::int64_t value, Type type = Type::Int64);
  Expr real(double value, Type type);
  Expr boolean(bool value) { return integer(value ? 1 : 0, Type::Bool); }

  /// A new variable, distinct from all others, that is defined once.
  Expr variable(std::string name, Type type);
  Expr mutableVariable(std::string name, Type type);

  Expr size(rt::SizeOp leaf, int a = 0, int b = 0);
  Expr scalar(int parameter, Type type);
  Expr threadIndex();
  Expr blockIndex(int dim);

  /// The node itself, neither checked nor folded. Use the functions below.
  Expr intern(Op op, Type type, std::span<const Expr> operands, int tag = 0, Bits bits = {});
  /// A number that this context has not given before, for labels.
  int freshLabel();

 private:
  struct Storage;
  std::unique_ptr<Storage> storage_;
};

// The builders check types and fold constants and identities. They also take complex operands for
// `Neg`, `Add`, `Sub`, `Mul`, `Eq`, `Ne` and `convert`, which they expand into parts.
Expr unary(Op op, Expr a);
Expr binary(Op op, Expr a, Expr b);
Expr select(Expr condition, Expr then, Expr otherwise);
/// From complex to real keeps the real part, except that to `bool` tests both.
Expr convert(Expr a, Type type);
Expr bitcast(Expr a, Type type);
Expr math(MathFunction function, std::span<const Expr> operands);
Expr remap(Boundary mode, Expr index, Expr extent);
/// `original` with other operands, folded again.
Expr rebuild(Expr original, std::span<const Expr> operands);

inline Expr operator-(Expr a) { return unary(Op::Neg, a); }
inline Expr operator~(Expr a) { return unary(Op::Not, a); }

#define NDK_BINARY(name, op)                                                                     \
  inline Expr name(Expr a, Expr b) { return binary(Op::op, a, b); }                              \
  inline Expr name(Expr a, std::int64_t b) { return name(a, a.context().integer(b, a.type())); } \
  inline Expr name(std::int64_t a, Expr b) { return name(b.context().integer(a, b.type()), b); }
NDK_BINARY(operator+, Add)
NDK_BINARY(operator-, Sub)
NDK_BINARY(operator*, Mul)
NDK_BINARY(operator/, Div)
NDK_BINARY(operator%, Rem)
NDK_BINARY(operator&, And)
NDK_BINARY(operator|, Or)
NDK_BINARY(operator^, Xor)
NDK_BINARY(floorDiv, FloorDiv)
NDK_BINARY(mod, Mod)
NDK_BINARY(min, Min)
NDK_BINARY(max, Max)
NDK_BINARY(eq, Eq)
NDK_BINARY(ne, Ne)
NDK_BINARY(lt, Lt)
NDK_BINARY(le, Le)
#undef NDK_BINARY

}  // namespace ndk::ir

template <>
struct std::hash<ndk::ir::Expr> {
  std::size_t operator()(ndk::ir::Expr expr) const noexcept { return expr.id(); }
};
