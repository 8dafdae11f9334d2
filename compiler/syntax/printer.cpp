#include "compiler/syntax/printer.h"

#include <fmt/format.h>

namespace ndk::syntax {
namespace {

std::string_view keywordOf(const Stmt& stmt) {
  switch (stmt.kind) {
    case StmtKind::Empty: return "empty";
    case StmtKind::Expression: return "evaluate";
    case StmtKind::Declaration: return "declare";
    case StmtKind::Block: return "block";
    case StmtKind::If: return "if";
    case StmtKind::While: return "while";
    case StmtKind::DoWhile: return "do-while";
    case StmtKind::For:
    case StmtKind::ForIn: return "for";
    case StmtKind::Nest: return "nest";
    case StmtKind::Switch: return "switch";
    case StmtKind::Case: return stmt.exprs.empty() ? "default" : "case";
    case StmtKind::Break: return "break";
    case StmtKind::Continue: return "continue";
    case StmtKind::Return: return "return";
  }
  return "";
}

std::string headOf(const Expr& expr) {
  const std::string_view word = expr.word.text;
  switch (expr.kind) {
    case ExprKind::String: return fmt::format("{:?}", word);
    case ExprKind::PostIncrement: return fmt::format("post{}", word);
    case ExprKind::Conditional: return "?:";
    case ExprKind::Cast: return fmt::format("cast {}", word);
    case ExprKind::Call: return "call";
    case ExprKind::Index: return "index";
    case ExprKind::Instantiate: return fmt::format("instantiate {}", word);
    case ExprKind::Member: return fmt::format(".{}", word);
    case ExprKind::Ellipsis: return "...";
    case ExprKind::AnySize: return ":";
    case ExprKind::Inferred: return "_";
    case ExprKind::Range: return "range";
    case ExprKind::List: return "list";
    default: return std::string(word);
  }
}

class Printer {
 public:
  std::string print(const File& file) {
    for (const Variable& constant : file.constants) print("constant", constant, 0);
    for (const Func& func : file.funcs) print(func);
    for (const Kernel& kernel : file.kernels) print(kernel);
    return text_.empty() ? "" : text_.substr(1) + '\n';
  }

 private:
  void line(int depth, std::string_view head) {
    text_.append("\n").append(2 * static_cast<std::size_t>(depth), ' ').append(head);
  }

  void word(std::string_view text) {
    if (!text.empty()) text_.append(" ").append(text);
  }

  void print(const Expr* expr) {
    if (expr == nullptr) return word("_");
    if (expr->operands.empty()) return word(headOf(*expr));
    text_.append(" (").append(headOf(*expr));
    for (const Expr* operand : expr->operands) print(operand);
    text_ += ')';
  }

  void print(const Attribute& attribute, int depth) {
    line(depth, fmt::format("@{}", attribute.name.text));
    for (const Expr* argument : attribute.arguments) print(argument);
  }

  void print(std::string_view role, const Variable& variable, int depth) {
    line(depth, role);
    word(variable.isConst ? "const" : "");
    word(variable.type.text);
    if (!variable.shape.empty()) {
      word("[");
      for (const Expr* dim : variable.shape) print(dim);
      word("]");
    }
    word(variable.isReference ? "&" : "");
    word(variable.name.text);
    if (variable.value != nullptr) {
      word("=");
      print(variable.value);
    }
    for (const Attribute& attribute : variable.attributes) print(attribute, depth + 1);
  }

  void print(const Axis& axis, int depth) {
    line(depth, "axis");
    word(axis.marking.text);
    if (!axis.name.text.empty()) word(fmt::format("{} in", axis.name.text));
    print(axis.extent);
  }

  void printIf(const Stmt& stmt, int depth) {
    for (std::size_t k = 0; k < stmt.children.size(); ++k) {
      const bool isGuarded = k < stmt.exprs.size();
      line(depth, k == 0 ? "if" : isGuarded ? "else if" : "else");
      if (isGuarded) print(stmt.exprs[k]);
      print(*stmt.children[k], depth + 1);
    }
  }

  void print(const Stmt& stmt, int depth) {
    if (stmt.kind == StmtKind::If) return printIf(stmt, depth);
    for (const Variable& variable : stmt.variables) print(keywordOf(stmt), variable, depth);
    if (!stmt.variables.empty()) return;
    line(depth, keywordOf(stmt));
    if (stmt.kind == StmtKind::ForIn) word(fmt::format("{} in", stmt.index.text));
    for (const Axis& axis : stmt.axes) print(axis, depth + 1);
    if (stmt.axes.empty()) {
      for (const Expr* expr : stmt.exprs) print(expr);
    }
    for (const Stmt* child : stmt.children) print(*child, depth + 1);
  }

  void printGenerics(const std::vector<Name>& generics) {
    for (const Name& generic : generics) line(1, fmt::format("generic {}", generic.text));
  }

  void print(const Func& func) {
    line(0, fmt::format("func {} {}", func.result.text, func.name.text));
    for (const Expr* dim : func.resultShape) print(dim);
    printGenerics(func.generics);
    for (const Variable& parameter : func.parameters) print("parameter", parameter, 1);
    for (const Attribute& attribute : func.attributes) print(attribute, 1);
    print(*func.body, 1);
  }

  void print(const Kernel& kernel) {
    line(0, "kernel");
    word(kernel.name.text);
    printGenerics(kernel.generics);
    for (const Variable& output : kernel.outputs) print("output", output, 1);
    for (const Axis& axis : kernel.axes) print(axis, 1);
    for (const Variable& input : kernel.inputs) print("input", input, 1);
    for (const Attribute& attribute : kernel.attributes) print(attribute, 1);
    line(1, "body");
    for (const Stmt* stmt : kernel.body) print(*stmt, 2);
  }

  std::string text_;
};

}  // namespace

std::string print(const File& file) { return Printer().print(file); }

}  // namespace ndk::syntax
