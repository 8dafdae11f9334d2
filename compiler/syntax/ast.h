#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/source.h"
#include "runtime/support/types.h"

/// The syntax tree. Its text points into the `SourceFile`, which must outlive it.
namespace ndk::syntax {

struct Name {
  std::string_view text;
  SourceRange range;
};

// clang-format off
enum class Operator : std::uint8_t {
  None, Comma, LogicalOr, LogicalAnd, Or, Xor, And, Equal, NotEqual, Less, LessEqual, Greater,
  GreaterEqual, ShiftLeft, ShiftRight, Add, Subtract, Multiply, Divide, Remainder, Not, Complement,
};
// clang-format on

/// `None` if `spelling` is no operator.
Operator operatorSpelled(std::string_view spelling);

enum class ExprKind : std::uint8_t {
  Number,
  String,  ///< `word.text` holds the characters, with escapes resolved.
  Name,
  Unary,
  AddressOf,
  PreIncrement,  ///< `op` is `Add` or `Subtract`, as for the next.
  PostIncrement,
  Binary,
  Assign,  ///< `op` is `None` for a plain one.
  Conditional,
  Cast,         ///< To the type `word`.
  Call,         ///< `operands[0]` with the rest in parentheses; this indexes arrays too.
  Index,        ///< Likewise, in square brackets.
  Instantiate,  ///< `word<operands>`, whose operands are the names of types.
  Member,       ///< `operands[0].word`
  Ellipsis,
  AnySize,   ///< `:` in a shape or among indices.
  Inferred,  ///< The missing size in `a[] = {1, 2}`.
  Range,     ///< Begin, end and perhaps step.
  List,      ///< In braces.
};

struct Number {
  DType type = DType::Int32;  ///< A complex type for an imaginary number.
  bool isWeak = false;        ///< A float without `f`, which takes the precision of what it meets.
  std::uint64_t integer = 0;
  double real = 0;
};

struct Expr {
  ExprKind kind = ExprKind::Name;
  Operator op = Operator::None;
  int depth = 0;  ///< In operators; at most `kMaxExpressionDepth`.
  SourceRange range;
  Name word;  ///< The token that marks the node: its name, digits, operator or type.
  Number number;
  std::vector<const Expr*> operands;

  const Expr& operator[](std::size_t i) const { return *operands[i]; }
};

struct Attribute {
  Name name;
  std::vector<const Expr*> arguments;
  SourceRange range;
};

/// A parameter, a local or a constant.
struct Variable {
  Name type;
  Name name;
  std::vector<const Expr*> shape;
  const Expr* value = nullptr;
  std::vector<Attribute> attributes;
  bool isConst = false;
  bool isReference = false;
};

struct Axis {
  Name marking;  ///< "serial", "parallel" or empty.
  Name name;     ///< May be empty.
  const Expr* extent = nullptr;
  SourceRange range;
};

enum class StmtKind : std::uint8_t {
  Empty,
  Expression,
  Declaration,
  Block,
  If,  ///< `exprs[k]` guards `children[k]` along a chain of `else if`; one more child is the
       ///< `else`.
  While,
  DoWhile,
  For,    ///< `children` are the start and the body; `exprs` the test and the step, or null.
  ForIn,  ///< `index` runs over `exprs[0]`, a range or an extent.
  Nest,   ///< `exprs` are the extents of `axes`.
  Switch,
  Case,  ///< A label alone, which has no `exprs` if it is `default`.
  Break,
  Continue,
  Return,
};

struct Stmt {
  StmtKind kind = StmtKind::Empty;
  SourceRange range;
  Name index;
  std::vector<const Expr*> exprs;
  std::vector<const Stmt*> children;
  std::vector<Variable> variables;
  std::vector<Axis> axes;
};

struct Func {
  Name result;
  std::vector<const Expr*> resultShape;
  Name name;
  std::vector<Name> generics;
  std::vector<Variable> parameters;
  const Stmt* body = nullptr;
  std::vector<Attribute> attributes;
};

struct Kernel {
  Name name;  ///< May be empty.
  std::vector<Name> generics;
  std::vector<Variable> outputs;
  std::vector<Axis> axes;
  std::vector<Variable> inputs;
  std::vector<Attribute> attributes;
  std::vector<const Stmt*> body;
  SourceRange signature;  ///< From the generics to the attributes.
  SourceRange range;      ///< All of it.
};

struct File {
  std::vector<Variable> constants;
  std::vector<Func> funcs;
  std::vector<Kernel> kernels;

  // Nodes live here, so that freeing a deep tree needs no recursion.
  std::deque<Expr> exprs;
  std::deque<Stmt> stmts;
  std::deque<std::string> strings;
};

/// The element type that `spelling` names, C's spellings included.
std::optional<DType> builtinType(std::string_view spelling);
bool isReservedWord(std::string_view word);

/// One of C's names for a short vector, such as `float3`.
struct VectorType {
  DType element = DType::Float32;
  int length = 0;
};
std::optional<VectorType> vectorType(std::string_view spelling);

}  // namespace ndk::syntax
