#include "compiler/ir/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>
#include <utility>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/traverse.h"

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
constexpr const char* kCombineNames[] = {
    "add", "mul", "min", "max", "fmin", "fmax", "and", "or", "xor", "user", "exchange",
    "compare_exchange", "increment", "decrement"};
constexpr const char* kBoundaryNames[] = {
    "none", "constant", "nearest", "wrap", "reflect", "mirror"};
constexpr const char* kSpaceNames[] = {"parameter", "constant", "local", "temporary", "shared"};
constexpr const char* kLoopKindNames[] = {"", "parallel ", "vector "};
constexpr const char* kRoleNames[] = {
    "main", "separate_sums", "item_sums", "clear_copies", "combine_copies", "loops_before_split",
    "combine_chunks", "fold_rows", "tail", "shared_work", "decisions", "summarise_chunks",
    "chain_chunks", "list_long_rows", "long_rows", "pack_factor", "finish_product", "fill",
    "border_fill", "widen_shadow", "round_shadow"};
constexpr const char* kMarkingNames[] = {"", "serial ", "parallel "};

/// C's, loosest first.
enum class Precedence : std::uint8_t {
  Select, Or, And, BitOr, BitXor, BitAnd, Equality, Order, Shift, Sum, Product, Prefix, Atom
};
// clang-format on
static_assert(std::size(kMathNames) == static_cast<std::size_t>(MathFunction::Ctz) + 1);

template <class Enum>
const char* nameIn(const char* const* names, Enum value) {
  return names[static_cast<std::size_t>(value)];
}

struct Text {
  std::string text;
  Precedence precedence = Precedence::Atom;
};

std::optional<Text> infixOperator(Op op, Type type) {
  using P = Precedence;
  const bool logical = type == Type::Bool;
  switch (op) {
    case Op::Add: return Text{"+", P::Sum};
    case Op::Sub: return Text{"-", P::Sum};
    case Op::Mul: return Text{"*", P::Product};
    case Op::Div: return Text{"/", P::Product};
    case Op::Rem: return Text{"%", P::Product};
    case Op::And: return logical ? Text{"&&", P::And} : Text{"&", P::BitAnd};
    case Op::Or: return logical ? Text{"||", P::Or} : Text{"|", P::BitOr};
    case Op::Xor: return Text{"^", P::BitXor};
    case Op::Shl: return Text{"<<", P::Shift};
    case Op::Shr: return Text{">>", P::Shift};
    case Op::Eq: return Text{"==", P::Equality};
    case Op::Ne: return Text{"!=", P::Equality};
    case Op::Lt: return Text{"<", P::Order};
    case Op::Le: return Text{"<=", P::Order};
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

std::string stringLiteral(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '\n') {
      result += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ') {
      result += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') result += '\\';
      result += c;
    }
  }
  return result + '"';
}

/// Prints expressions. An operand whose text is over `longest` becomes `$1`, `$2` and so on, which
/// bounds the text of every node however often the DAG shares it.
class ExprPrinter {
 public:
  ExprPrinter(std::span<const Array> arrays, std::span<const std::string> dummies,
              std::size_t longest)
      : dummies_(dummies), longest_(longest) {
    for (const std::string& dummy : dummies) unique(dummy);
    for (const Array& array : arrays) arrayNames_.push_back(unique(array.name));
  }

  std::string operator()(Expr expr) { return textOf(expr).text; }

  /// In brackets if it has a colon of its own.
  std::string bound(Expr expr) {
    const Text& text = textOf(expr);
    return text.precedence == Precedence::Select ? "(" + text.text + ")" : text.text;
  }

  std::string list(std::span<const Expr> exprs) {
    std::string result;
    for (const Expr expr : exprs) result += (result.empty() ? "" : ", ") + (*this)(expr);
    return result;
  }

  std::string arrayName(std::int64_t index) const {
    const auto i = static_cast<std::size_t>(index);
    return i < arrayNames_.size() ? arrayNames_[i] : fmt::format("array#{}", index);
  }

  /// The `$k = ...` that texts have used since the last call.
  std::vector<std::string> takeDefinitions() { return std::exchange(definitions_, {}); }

  /// Definitions last to the end of their block; one that reads a mutable, for one statement.
  std::size_t enterBlock() const { return scoped_.size(); }
  void leaveBlock(std::size_t mark) { forget(scoped_, mark); }
  void leaveStatement() { forget(mutable_, 0); }

 private:
  void forget(std::vector<Expr>& exprs, std::size_t keep) {
    for (; exprs.size() > keep; exprs.pop_back()) texts_.erase(exprs.back());
  }

  std::string unique(const std::string& name) {
    const int earlier = uses_[name]++;
    return earlier == 0 && !name.empty() ? name : fmt::format("{}.{}", name, earlier);
  }

  Text& textOf(Expr expr) {
    if (const auto found = texts_.find(expr); found != texts_.end()) return found->second;
    Text text = expr.operands().empty() ? Text{leaf(expr)} : operation(expr);
    if (!expr.operands().empty()) (expr.isMutable() ? mutable_ : scoped_).push_back(expr);
    return texts_[expr] = std::move(text);
  }

  std::string operand(Expr expr, Precedence least) {
    Text& text = textOf(expr);
    if (text.text.size() > longest_ && !expr.operands().empty()) {
      std::string name = fmt::format("${}", ++abbreviations_);
      definitions_.push_back(name + " = " + text.text);
      text = {std::move(name)};
      // The text may date from an outer block, but its definition stands in this one.
      scoped_.push_back(expr);
    }
    return text.precedence < least ? "(" + text.text + ")" : text.text;
  }

  std::string leaf(Expr expr) {
    switch (expr.op()) {
      case Op::Constant: return literal(expr.type(), expr.bits());
      case Op::Variable: return unique(expr.name());
      case Op::Size: return sizeLeaf(expr.sizeLeaf());
      case Op::Scalar: return arrayName(expr.tag());
      case Op::ThreadIndex: return "thread[0]";
      default: return fmt::format("block[{}]", expr.tag());
    }
  }

  std::string sizeLeaf(const rt::SizeNode& node) const {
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

  Text infix(Expr expr, const Text& symbol) {
    const auto tighter = static_cast<Precedence>(static_cast<int>(symbol.precedence) + 1);
    const std::string left = operand(expr[0], symbol.precedence);
    const std::int64_t addend =
        expr.op() == Op::Add && isSigned(expr.type()) ? expr[1].integer().value_or(0) : 0;
    if (addend < 0 && addend != std::numeric_limits<std::int64_t>::min()) {
      return {fmt::format("{} - {}", left, -addend), symbol.precedence};
    }
    return {fmt::format("{} {} {}", left, symbol.text, operand(expr[1], tighter)),
            symbol.precedence};
  }

  Text operation(Expr expr) {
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

  std::span<const std::string> dummies_;
  std::size_t longest_;
  std::vector<std::string> arrayNames_;
  std::map<std::string, int> uses_;
  std::unordered_map<Expr, Text> texts_;
  std::vector<Expr> scoped_;
  std::vector<Expr> mutable_;
  std::vector<std::string> definitions_;
  int abbreviations_ = 0;
};

std::set<ArrayId> arraysIn(const Block& block) {
  std::set<ArrayId> arrays;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.array != ArrayId::None) arrays.insert(stmt.array);
  });
  return arrays;
}

/// Prints a kernel, a program or a function, line by line.
class Printer {
 public:
  Printer(std::span<const Array> arrays, std::span<const std::string> dummies)
      : arrays_(arrays), expr_(arrays, dummies, 72) {}

  std::string kernel(const Kernel& kernel) {
    const Attributes& attributes = kernel.attributes;
    std::string head = "kernel " + kernel.name + mathMode(attributes.strict, attributes.fast);
    if (!attributes.block.empty()) {
      head += fmt::format(" @block({})", fmt::join(attributes.block, ", "));
    }
    line(0, head + " {");
    for (std::size_t i = 0; i < arrays_.size(); ++i) line(1, array(static_cast<ArrayId>(i)));
    for (const Axis& axis : kernel.axes) {
      const std::string index = expr_(axis.index);
      line(1, fmt::format("axis {}{} in {}", nameIn(kMarkingNames, axis.marking), index,
                          range(axis.begin, axis.end, axis.step)));
    }
    for (const Expr condition : kernel.given) line(1, "given " + expr_(condition));
    return finish(kernel.body);
  }

  std::string function(const Function& function) {
    std::vector<std::string> arguments;
    for (const Argument& each : function.arguments) arguments.push_back(argument(each));
    std::string head = fmt::format("function {}({}){}", function.name, fmt::join(arguments, ", "),
                                   mathMode(function.strict, function.fast));
    head += function.task ? fmt::format(" @task({})", expr_(function.task))
                          : fmt::format(" @threads({})", function.threads);
    if (function.residentBlocks != 0)
      head += fmt::format(" @resident({})", function.residentBlocks);
    line(0, head + " {");
    for (const ArrayId id : arraysIn(function.body)) {
      if (function[id].space != Space::Parameter && function[id].space != Space::Temporary)
        line(1, array(id));
    }
    return finish(function.body);
  }

  std::string program(Region body, std::size_t firstAdded) {
    std::set<ArrayId> used;
    for (const Stage* stage : stagesOf(body)) used.merge(arraysIn(stage->body));
    for (const ArrayId id : used) {
      if (static_cast<std::size_t>(id) >= firstAdded) line(0, array(id));
    }
    region(body, 0);
    return std::move(out_);
  }

 private:
  std::string dimension(const Dimension& dimension) {
    const std::string index = expr_(dimension.index);
    return index + " in " + expr_(dimension.extent);
  }

  std::string stageHead(const Stage& stage) {
    std::vector<std::string> axes;
    for (const Dimension& axis : stage.axes) axes.push_back(dimension(axis));
    std::string head = fmt::format("stage {} [{}]", nameOfRole(stage.role), fmt::join(axes, ", "));
    if (stage.when) head += " when " + expr_(stage.when);
    if (!stage.blockShape.empty())
      head += fmt::format(" @block({})", fmt::join(stage.blockShape, ", "));
    return head;
  }

  void region(const Region& parts, std::size_t depth) {
    for (const auto& part : parts) {
      if (const auto* repeat = std::get_if<Repeat>(&part)) {
        line(depth, "repeat " + dimension(repeat->steps) + " {");
        region(repeat->body, depth + 1);
      } else {
        line(depth, stageHead(std::get<Stage>(part)) + " {");
        block(std::get<Stage>(part).body, depth + 1);
      }
      line(depth, "}");
    }
  }

  std::string marks(const Stmt& stmt) {
    std::string text = stmt.unroll != 0 ? fmt::format(" @unroll({})", stmt.unroll) : "";
    if (stmt.reorder) text += " @reorder";
    if (stmt.isScan) text += " @scan";
    if (stmt.isOfProduct) text += " @product";
    if (stmt.contends) text += " @contends";
    if (stmt.isNonTemporal) text += " @non_temporal";
    if (!stmt.isZeroed) text += " @undefined";
    if (stmt.isLoop() && stmt.label != 0) text += " @on_failure(" + label(stmt.label) + ")";
    return text;
  }

  static std::string mathMode(bool strict, bool fast) {
    return std::string(strict ? " @strict" : "") + (fast ? " @fast" : "");
  }

  std::string finish(const Block& body) {
    block(body, 1);
    line(0, "}");
    return std::move(out_);
  }

  void line(std::size_t depth, std::string text) {
    std::vector<std::string> lines = expr_.takeDefinitions();
    lines.push_back(std::move(text));
    for (const std::string& each : lines) out_ += std::string(2 * depth, ' ') + each + '\n';
    expr_.leaveStatement();
  }

  std::string arrayName(ArrayId id) const { return expr_.arrayName(static_cast<int>(id)); }

  std::string argument(const Argument& argument) {
    if (argument.variable) return declared({&argument.variable, 1});
    if (argument.kind == rt::Word::Kind::Latch) return "latch";
    if (argument.kind == rt::Word::Kind::Tag) return "tag";
    const auto index = static_cast<std::size_t>(argument.array);
    return fmt::format("{}{}* {}", argument.readOnly ? "const " : "",
                       index < arrays_.size() ? nameOf(arrays_[index].type) : "?",
                       arrayName(argument.array));
  }

  std::string array(ArrayId id) {
    const Array& array = arrays_[static_cast<std::size_t>(id)];
    std::string text = nameIn(kSpaceNames, array.space);
    if (array.space == Space::Parameter) {
      text = array.isInPlace ? "inout" : array.isOutput ? "output" : "input";
    }
    text += fmt::format(" {}[{}] {}", nameOf(array.type), expr_.list(array.shape), arrayName(id));
    if (array.initial) text += " = " + expr_(array.initial);
    if (array.copyOf != ArrayId::None) text += " = " + arrayName(array.copyOf);
    std::vector<std::string> contents;
    for (const Bits bits : array.contents) contents.push_back(literal(array.type, bits));
    if (!contents.empty()) text += fmt::format(" = {{{}}}", fmt::join(contents, ", "));
    std::vector<std::string> modes;
    for (const Boundary mode : array.boundary) modes.emplace_back(nameIn(kBoundaryNames, mode));
    if (!modes.empty()) text += fmt::format(" @boundary({})", fmt::join(modes, ", "));
    if (array.outside) text += fmt::format(" @outside({})", expr_(array.outside));
    return array.unchecked ? text + " @unchecked" : text;
  }

  std::string range(Expr begin, Expr end, Expr step) {
    std::string text = expr_.bound(begin) + ":";
    text += expr_.bound(end);
    return step.is(1) ? text : text + ":" + expr_.bound(step);
  }

  std::string declared(std::span<const Expr> variables) {
    return fmt::format("{}{} {}", variables[0].isMutable() ? "var " : "",
                       nameOf(variables[0].type()), expr_.list(variables));
  }

  void block(const Block& statements, std::size_t depth) {
    const std::size_t mark = expr_.enterBlock();
    for (const Stmt& stmt : statements) statement(stmt, depth);
    expr_.leaveBlock(mark);
  }

  void statement(const Stmt& stmt, std::size_t depth) {
    const bool nests = (stmt.kind >= StmtKind::If && stmt.kind <= StmtKind::Scope) ||
                       stmt.kind == StmtKind::CooperativeCopy || stmt.kind == StmtKind::Part;
    if (!nests) {
      const std::string results = stmt.results.empty() ? "" : declared(stmt.results) + " = ";
      line(depth, results + action(stmt) + marks(stmt));
      return;
    }
    line(depth, action(stmt) + marks(stmt) + " {");
    block(stmt.body, depth + 1);
    if (!stmt.otherwise.empty()) {
      line(depth, "} else {");
      block(stmt.otherwise, depth + 1);
    }
    line(depth, "}");
  }

  std::string loopHead(const Stmt& stmt) {
    const std::string index = declared(stmt.results);
    return fmt::format("{}for {} in {}", nameIn(kLoopKindNames, stmt.loopKind), index,
                       range(stmt.operands[0], stmt.operands[1], stmt.operands[2]));
  }

  std::string action(const Stmt& stmt) {
    if (stmt.kind == StmtKind::For) return loopHead(stmt);
    std::string element = arrayName(stmt.array) + "(" + expr_.list(stmt.indices) + ")";
    std::string operands = expr_.list(stmt.operands);
    const char* combine = nameIn(kCombineNames, stmt.combine);
    switch (stmt.kind) {
      case StmtKind::Assign: return expr_(stmt.target) + " = " + operands;
      case StmtKind::Apply: return fmt::format("apply {}, {}", stmt.userOperator, operands);
      case StmtKind::Prefetch: return "prefetch " + element;
      case StmtKind::Load: return element;
      case StmtKind::Store: return element + " = " + operands;
      case StmtKind::Accumulate:
        return fmt::format("accumulate {} {}, {}", combine, element, operands);
      case StmtKind::Atomic: return fmt::format("atomic {} {}, {}", combine, element, operands);
      case StmtKind::Allocate: return "allocate " + arrayName(stmt.array);
      case StmtKind::If: return "if " + operands;
      case StmtKind::Loop: return "loop";
      case StmtKind::Scope: return "scope " + label(stmt.label);
      case StmtKind::Exit: return "exit " + label(stmt.label);
      case StmtKind::Assert: return "assert " + operands;
      case StmtKind::Print:
        return "print " + stringLiteral(stmt.text) + (operands.empty() ? "" : ", ") + operands;
      case StmtKind::Report: return "report " + operands;
      case StmtKind::GroupScan: return fmt::format("group_scan {}, {}", element, operands);
      case StmtKind::GroupReduce: return fmt::format("group_reduce {} {}", combine, operands);
      case StmtKind::CooperativeCopy: return "cooperative_copy";
      case StmtKind::Part: return stmt.isTimeLoop ? "time_loop" : "part";
      case StmtKind::Swap:
        return fmt::format("swap {}, {}", arrayName(stmt.array), arrayName(stmt.otherArray));
      case StmtKind::Keep: return "keep " + operands;
      case StmtKind::Barrier: return operands.empty() ? "barrier" : "barrier " + operands;
      case StmtKind::GridBarrier:
        return operands.empty() ? "grid_barrier" : "grid_barrier " + operands;
      case StmtKind::Shuffle: return "shuffle " + operands;
      case StmtKind::Address: return "address " + element;
      case StmtKind::LoadMatrix:
        return (stmt.matrices.isTransposed[0] ? "load_transposed " : "load_matrix ") + element;
      case StmtKind::CopyAsync: return fmt::format("copy_async {}, {}", element, operands);
      case StmtKind::AwaitCopies: return "await_copies " + operands;
      case StmtKind::MultiplyMatrix:
        return fmt::format("multiply_matrix {}, {}", nameOf(stmt.matrices.types[0]), operands);
      case StmtKind::StartProduct:
        return fmt::format("start_product {}, {}", nameOf(stmt.matrices.types[0]), operands);
      case StmtKind::AwaitProducts: return "await_products " + operands;
      default: return operands;
    }
  }

  /// Numbers labels in the order they appear.
  std::string label(int label) {
    return fmt::format("L{}", labels_.try_emplace(label, labels_.size()).first->second);
  }

  std::span<const Array> arrays_;
  ExprPrinter expr_;
  std::map<int, std::size_t> labels_;
  std::string out_;
};

}  // namespace

std::string print(const Kernel& kernel) {
  return Printer(kernel.arrays, kernel.dummies).kernel(kernel);
}

std::string print(const Function& function) {
  return Printer(function.arrays, {}).function(function);
}

std::string print(const Kernel& kernel, std::span<const Array> arrays, const Region& region) {
  return Printer(arrays, kernel.dummies).program(region, kernel.arrays.size());
}

std::string_view nameOfRole(Role role) { return nameIn(kRoleNames, role); }

std::string print(const Kernel& kernel, Expr expr) {
  ExprPrinter printer(kernel.arrays, kernel.dummies, 200);
  std::string text = printer(expr);
  const std::vector<std::string> definitions = printer.takeDefinitions();
  if (!definitions.empty()) text += fmt::format(" where {}", fmt::join(definitions, ", "));
  return text;
}

}  // namespace ndk::ir
