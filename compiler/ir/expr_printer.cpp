#include "compiler/ir/expr_printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <limits>

#include "compiler/ir/evaluate.h"

namespace ndk::ir {
namespace {

// clang-format off
constexpr const char* kMathNames[] = {
    "abs", "fmin", "fmax", "product", "floor", "ceil", "trunc", "round", "rint", "sqrt", "rsqrt", "cbrt",
    "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "pow", "hypot", "sin", "cos",
    "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    "erf", "erfc", "j0", "j1", "y0", "y1", "erfinv", "erfcinv", "erfcx", "normcdf", "sinpi", "cospi",
    "digamma", "i0e", "i1e", "k0", "k1", "tgamma", "lgamma", "fma", "fmod", "copysign", "ldexp",
    "frexp_fraction", "frexp_exponent", "popcount", "clz", "ctz"};
constexpr const char* kBoundaryNames[] = {
    "none", "constant", "nearest", "wrap", "reflect", "mirror"};
// clang-format on
static_assert(std::size(kMathNames) == static_cast<std::size_t>(MathFunction::Ctz) + 1);

std::optional<ExprText> infixOperator(Op op, Type type) {
  using P = Precedence;
  const bool logical = type == Type::Bool;
  switch (op) {
    case Op::Add: return ExprText{"+", P::Sum};
    case Op::Sub: return ExprText{"-", P::Sum};
    case Op::Mul: return ExprText{"*", P::Product};
    case Op::Div: return ExprText{"/", P::Product};
    case Op::Rem: return ExprText{"%", P::Product};
    case Op::And: return logical ? ExprText{"&&", P::And} : ExprText{"&", P::BitAnd};
    case Op::Or: return logical ? ExprText{"||", P::Or} : ExprText{"|", P::BitOr};
    case Op::Xor: return ExprText{"^", P::BitXor};
    case Op::Shl: return ExprText{"<<", P::Shift};
    case Op::Shr: return ExprText{">>", P::Shift};
    case Op::Eq: return ExprText{"==", P::Equality};
    case Op::Ne: return ExprText{"!=", P::Equality};
    case Op::Lt: return ExprText{"<", P::Order};
    case Op::Le: return ExprText{"<=", P::Order};
    default: return std::nullopt;
  }
}

std::string calleeOf(Expr expr) {
  switch (expr.op()) {
    case Op::FloorDiv: return "floor_div";
    case Op::Mod: return "mod";
    case Op::Min: return "min";
    case Op::Max: return "max";
    case Op::Bitcast: return fmt::format("bitcast<{}>", nameOf(expr.type()));
    case Op::Math: return nameIn(kMathNames, expr.function());
    case Op::Remap: return nameIn(kBoundaryNames, expr.boundary());
    default: return std::string(nameOf(expr.type()));
  }
}

}  // namespace

const char* nameOfMode(Boundary mode) { return nameIn(kBoundaryNames, mode); }

std::string literal(Type type, Bits bits) {
  if (type == Type::Bool) return bits.real != 0 ? "true" : "false";
  if (isSigned(type)) return fmt::to_string(static_cast<std::int64_t>(bits.real));
  if (isUnsigned(type)) return fmt::to_string(bits.real);
  if (isComplex(type)) {
    return fmt::format("{}({}, {})", nameOf(type), literal(partOf(type), {bits.real}),
                       literal(partOf(type), {bits.imag}));
  }
  const auto value =
      std::bit_cast<double>(evaluate({Op::Convert, Type::Float64, type}, {&bits, 1}).real);
  std::string digits =
      type == Type::Float64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
  if (std::isfinite(value) && digits.find_first_of(".e") == std::string::npos) digits += ".0";
  if (isHalf(type)) return fmt::format("{}({})", nameOf(type), digits);
  return type == Type::Float32 && std::isfinite(value) ? digits + "f" : digits;
}

ExprPrinter::ExprPrinter(std::span<const Array> arrays, std::span<const std::string> dummies,
                         std::size_t longest)
    : dummies_(dummies), longest_(longest) {
  for (const std::string& dummy : dummies) unique(dummy);
  for (const Array& array : arrays) arrayNames_.push_back(unique(array.name));
}

std::string ExprPrinter::bound(Expr expr) {
  const ExprText& text = textOf(expr);
  return text.precedence == Precedence::Select ? "(" + text.text + ")" : text.text;
}

std::string ExprPrinter::list(std::span<const Expr> exprs) {
  std::string result;
  for (const Expr expr : exprs) result += (result.empty() ? "" : ", ") + (*this)(expr);
  return result;
}

std::string ExprPrinter::arrayName(std::int64_t index) const {
  const auto i = static_cast<std::size_t>(index);
  return i < arrayNames_.size() ? arrayNames_[i] : fmt::format("array#{}", index);
}

void ExprPrinter::forget(std::vector<Expr>& exprs, std::size_t keep) {
  for (; exprs.size() > keep; exprs.pop_back()) texts_.erase(exprs.back());
}

std::string ExprPrinter::unique(const std::string& name) {
  const int earlier = uses_[name]++;
  return earlier == 0 && !name.empty() ? name : fmt::format("{}.{}", name, earlier);
}

ExprText& ExprPrinter::textOf(Expr expr) {
  if (const auto found = texts_.find(expr); found != texts_.end()) return found->second;
  ExprText text = expr.operands().empty() ? ExprText{leaf(expr)} : operation(expr);
  if (!expr.operands().empty()) (expr.isMutable() ? mutable_ : scoped_).push_back(expr);
  return texts_[expr] = std::move(text);
}

std::string ExprPrinter::operand(Expr expr, Precedence least) {
  ExprText& text = textOf(expr);
  if (text.text.size() > longest_ && !expr.operands().empty()) {
    std::string name = fmt::format("${}", ++abbreviations_);
    definitions_.push_back(name + " = " + text.text);
    text = {std::move(name)};
    // The text may date from an outer block, but its definition stands in this one.
    scoped_.push_back(expr);
  }
  return text.precedence < least ? "(" + text.text + ")" : text.text;
}

std::string ExprPrinter::leaf(Expr expr) {
  switch (expr.op()) {
    case Op::Constant: return literal(expr.type(), expr.bits());
    case Op::Variable: return unique(expr.name());
    case Op::Size: return sizeLeaf(expr.sizeLeaf());
    case Op::Scalar: return arrayName(expr.tag());
    case Op::ThreadIndex: return "thread[0]";
    default: return fmt::format("block[{}]", expr.tag());
  }
}

std::string ExprPrinter::sizeLeaf(const rt::SizeNode& node) const {
  using enum rt::SizeOp;
  const auto a = static_cast<std::size_t>(node.a);
  switch (node.op) {
    case Dummy: return a < dummies_.size() ? dummies_[a] : fmt::format("dummy#{}", a);
    case Scalar: return arrayName(node.a);
    case OnDevice: return arrayName(node.a) + ".on_device";
    case Extent: return fmt::format("{}.shape[{}]", arrayName(node.a), node.b);
    case Stride: return fmt::format("{}.stride[{}]", arrayName(node.a), node.b);
    case Misalignment: return arrayName(node.a) + ".misalignment";
    case Generic: return fmt::format("generic[{}]", a);
    case LeadingRank: return "leading.ndim";
    case Leading: return fmt::format("leading.shape[{}]", a);
    case Step: return fmt::format("step[{}]", a);
    case Processors: return "processors";
    default: return fmt::to_string(node.a);
  }
}

ExprText ExprPrinter::infix(Expr expr, const ExprText& symbol) {
  const auto tighter = static_cast<Precedence>(static_cast<int>(symbol.precedence) + 1);
  const std::string left = operand(expr[0], symbol.precedence);
  const std::int64_t addend =
      expr.op() == Op::Add && isSigned(expr.type()) ? expr[1].integer().value_or(0) : 0;
  if (addend < 0 && addend != std::numeric_limits<std::int64_t>::min()) {
    return {fmt::format("{} - {}", left, -addend), symbol.precedence};
  }
  return {fmt::format("{} {} {}", left, symbol.text, operand(expr[1], tighter)), symbol.precedence};
}

ExprText ExprPrinter::operation(Expr expr) {
  using P = Precedence;
  if (const auto symbol = infixOperator(expr.op(), expr.type())) return infix(expr, *symbol);
  switch (expr.op()) {
    case Op::Neg: return {"-" + operand(expr[0], P::Atom), P::Prefix};
    case Op::Not:
      return {(expr.type() == Type::Bool ? "!" : "~") + operand(expr[0], P::Prefix), P::Prefix};
    case Op::Real: return {operand(expr[0], P::Atom) + ".real"};
    case Op::Imag: return {operand(expr[0], P::Atom) + ".imag"};
    default: break;
  }
  const bool isSelect = expr.op() == Op::Select;
  std::vector<std::string> parts;
  for (const Expr part : expr.operands()) {
    parts.push_back(operand(part, isSelect ? P::Or : P::Select));
  }
  if (isSelect) return {fmt::format("{} ? {} : {}", parts[0], parts[1], parts[2]), P::Select};
  return {fmt::format("{}({})", calleeOf(expr), fmt::join(parts, ", "))};
}

}  // namespace ndk::ir
