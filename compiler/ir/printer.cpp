#include "compiler/ir/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/expr_printer.h"
#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

// clang-format off
constexpr const char* kCombineNames[] = {
    "add", "mul", "min", "max", "fmin", "fmax", "and", "or", "xor", "user", "exchange",
    "compare_exchange", "increment", "decrement"};
constexpr const char* kSpaceNames[] = {"parameter", "constant", "local", "temporary", "shared"};
constexpr const char* kLoopKindNames[] = {"", "parallel ", "vector "};
constexpr const char* kRoleNames[] = {
    "main", "separate_sums", "item_sums", "clear_copies", "combine_copies", "loops_before_split",
    "combine_chunks", "fold_rows", "tail", "shared_work", "decisions", "summarise_chunks",
    "chain_chunks", "list_long_rows", "long_rows", "pack_factor", "finish_product", "fill",
    "border_fill", "widen_shadow", "round_shadow"};
constexpr const char* kMarkingNames[] = {"", "serial ", "parallel "};
// clang-format on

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
    for (const Boundary mode : array.boundary) modes.emplace_back(nameOfMode(mode));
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
