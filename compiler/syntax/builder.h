#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "compiler/support/diagnostics.h"
#include "compiler/syntax/ast.h"
#include "compiler/syntax/recovery.h"

namespace ndk::syntax {

/// Thrown when parsing cannot usefully go on. The reason has been reported.
struct ParseAbandoned {};

/// Builds the tree as the grammar matches. Rules push tokens and nodes on stacks, and a rule that
/// has matched turns all that was pushed since its `Mark` into one node.
class Builder {
 public:
  struct Mark {
    std::uint32_t offset = 0;
    std::uint32_t previousEnd = 0;
    std::size_t tokens = 0;
    std::size_t exprs = 0;
    std::size_t stmts = 0;
    std::size_t variables = 0;
    std::size_t axes = 0;
  };
  enum class Nesting : std::uint8_t { Brackets, Statements };

  /// `text` ends where the file does. `typesOfC` are the names of C that can only be types.
  Builder(std::string_view text, const std::set<std::string_view>& typesOfC, File& file,
          Diagnostics& diagnostics)
      : text_(text), typesOfC_(typesOfC), file_(file), diagnostics_(diagnostics) {}

  Mark mark(const char* at) const;
  void rewind(const Mark& mark);
  void endToken(const char* end) { previousEnd_ = offsetOf(end); }
  void pushToken(const char* begin, const char* end);

  bool isType(std::string_view word) const;
  /// True if the last expression is the bare `name`.
  bool follows(std::string_view name) const;

  void enter(Nesting nesting, const char* at);
  void leave(Nesting nesting) { --depth_[static_cast<std::size_t>(nesting)]; }

  /// Throws a `SyntaxError`. `opener` is the bracket that is left open, or null.
  [[noreturn]] void fail(const char* at, std::string_view expected, const char* opener) const;
  /// Reports `error`, drops what was built since `mark`, and gives the place to go on from.
  const char* recoverStatement(const SyntaxError& error, const Mark& mark);
  const char* recoverItem(const SyntaxError& error, const Mark& mark);
  bool hasFailed() const { return diagnostics_.all().size() > earlierDiagnostics_; }

  // Expressions.
  void number(const Mark& mark);
  void string(const Mark& mark);
  void name(const Mark& mark);
  void group(const Mark& mark);
  void call(const Mark& mark) { suffix(ExprKind::Call, mark); }
  void index(const Mark& mark) { suffix(ExprKind::Index, mark); }
  void member(const Mark& mark) { suffix(ExprKind::Member, mark); }
  void increment(const Mark& mark) { suffix(ExprKind::PostIncrement, mark); }
  void instantiate(const Mark& mark);
  void limit(const Mark& mark);
  void prefixes(const Mark& mark);
  void operators(const Mark& mark);
  void range(const Mark& mark);
  void absent(const Mark&) { exprs_.push_back(nullptr); }
  template <ExprKind Kind>
  void node(const Mark& mark) {
    push(Kind, rangeFrom(mark), {}, takeExprs(mark));
  }

  // Variables. The type comes first; the other steps add to the newest variable.
  void typeName(const Mark& mark);
  void variableType(const Mark& mark);
  void variableName(const Mark& mark);
  void variableDims(const Mark& mark);
  void variableValue(const Mark& mark);
  void variableAttribute(const Mark& mark);

  template <StmtKind Kind>
  void statement(const Mark& mark) {
    pushStatement(Kind, mark);
  }

  // Items.
  void generics(const Mark& mark);
  void import(const Mark& mark) { rewind(mark); }
  void constant(const Mark& mark);
  void func(const Mark& mark);
  void outputs(const Mark& mark) { kernel_.outputs = takeVariables(mark); }
  void axisMarking(const Mark& mark) { axis_.marking = takeTokens(mark)[0]; }
  void axis(const Mark& mark);
  void kernelAttribute(const Mark& mark) { kernel_.attributes.push_back(takeAttribute(mark)); }
  void funcAttribute(const Mark& mark) { funcAttributes_.push_back(takeAttribute(mark)); }
  void signature(const Mark& mark);
  void kernel(const Mark& mark);

 private:
  std::uint32_t offsetOf(const char* at) const;
  SourceRange rangeFrom(const Mark& mark) const { return {mark.offset, previousEnd_}; }
  std::vector<Name> takeTokens(const Mark& mark);
  std::vector<const Expr*> takeExprs(const Mark& mark);
  std::vector<const Stmt*> takeStmts(const Mark& mark);
  std::vector<Variable> takeVariables(const Mark& mark);
  Attribute takeAttribute(const Mark& mark);
  const Expr* pop();

  Expr& push(ExprKind kind, SourceRange range, Name word, std::vector<const Expr*> operands);
  void suffix(ExprKind kind, const Mark& mark);
  bool isGeneric(std::string_view word) const;
  void translateTypeOfC(Name& type) const;
  void expandVectorType(Name& type, std::vector<const Expr*>& shape);
  void applyOperator(const Name& token);
  void pushStatement(StmtKind kind, const Mark& mark);
  void recover(const SyntaxError& error, const Mark& mark);

  std::string_view text_;
  const std::set<std::string_view>& typesOfC_;
  File& file_;
  Diagnostics& diagnostics_;
  std::size_t earlierDiagnostics_ = diagnostics_.all().size();
  std::optional<std::uint32_t> lastFailure_;

  std::uint32_t previousEnd_ = 0;
  std::array<int, 2> depth_ = {};
  std::vector<Name> tokens_;
  std::vector<const Expr*> exprs_;
  std::vector<const Stmt*> stmts_;
  std::vector<Variable> variables_;
  std::vector<Axis> axes_;

  Variable declared_;  ///< The part that the variables of one declaration share.
  std::vector<Name> generics_;
  std::vector<Attribute> funcAttributes_;
  Axis axis_;
  Kernel kernel_;
};

}  // namespace ndk::syntax
