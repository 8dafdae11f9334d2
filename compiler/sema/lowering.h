#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>

#include "compiler/ir/traverse.h"
#include "compiler/sema/budget.h"
#include "compiler/sema/emitter.h"
#include "compiler/sema/indexing.h"
#include "compiler/sema/library.h"
#include "compiler/sema/places.h"
#include "compiler/sema/scopes.h"
#include "compiler/sema/unit.h"

namespace ndk::sema {

/// Where the jumps in a statement go. A target is null if there is nothing to leave.
struct Exits {
  const syntax::Func* func = nullptr;  ///< Null in a kernel's own body.
  MaybeType resultType;
  Expr result;  ///< The variable that `return` assigns.
  JumpTarget* onReturn = nullptr;
  JumpTarget* onBreak = nullptr;
  JumpTarget* onContinue = nullptr;
};

/// Types the code of one kernel, func or constant, and lowers it into an `ir::Kernel`, in one walk.
/// Checking is the same walk, with whatever depends on the instance left unknown.
/// The headings below name the files that define the members.
class Lowering {
 public:
  using Node = syntax::Expr;
  using Nodes = std::span<const Node* const>;

  Lowering(Unit& unit, ir::Kernel& kernel);

  // names.cpp

  Scopes& scopes() { return scopes_; }
  Indexing& indexing() { return indexing_; }
  const Indexing& indexing() const { return indexing_; }

  /// Says that a leaf is a constant in some instances, or for some callers.
  void markUndecided(Expr leaf) { undecided_.mark(leaf); }

  // expressions.cpp

  /// A dim or a bound, computed in `int64`, or null. `rule` names the diagnostic for a bad one.
  Expr size(const Node& node, std::string_view rule);
  /// A value that needs no statement, in `type`, or null. `what` says why it must be one.
  Expr fixedValue(const Node& node, MaybeType type, std::string_view rule, std::string_view what);
  std::optional<std::int64_t> constantInteger(const Node& node, std::string_view what);

  // statements.cpp, declarations.cpp and funcs.cpp

  void kernelBody(std::span<const syntax::Stmt* const> body);
  Symbol constant(const syntax::Variable& variable);
  /// Checks `func` for any caller, and gives the calls that it makes.
  std::vector<CallSite> checkFunc(const syntax::Func& func);

 private:
  /// What an expression may do: in a signature or a constant, it can emit no statement.
  enum class Mode : std::uint8_t { Body, Size, Fixed };
  enum class Use : std::uint8_t { Value, Discard };

  // names.cpp
  Value nameValue(const Node& node);
  void refuseAsValue(const Node& node);

  // expressions.cpp
  Value value(const Node& node, Use use = Use::Value);
  Value dispatch(const Node& node, Use use);
  void discard(const Node& node) { value(node, Use::Discard); }
  /// From left to right.
  std::vector<Value> values(Nodes nodes);
  Expr truth(const Node& node);
  Expr integer(Value value, const Node& node, std::string_view rule, std::string_view what);
  Value finish(Value value, const Node& node);
  Value number(const Node& node);
  Value unary(const Node& node);
  Value cast(const Node& operand, MaybeType type);
  Value binaryChain(const Node& node, Use use);
  Value binary(const Node& node, Value left, Use use);
  Value logical(const Node& node, Value left, Use use);
  Value conditional(const Node& node, Use use);
  Value choose(Expr condition, std::array<Value, 2> arms, std::array<ir::Block, 2>& blocks);
  Operation operationAt(const syntax::Name& name) { return {reporter_, name.text, name.range}; }

  // accesses.cpp
  Place element(const Node& node, const Application& access);
  Value belowSignBit(Value index, const ArrayView& array, std::size_t dim) const;
  bool hasRightRank(const Node& node, const Application& access, const ArrayView& array);
  Place writablePlace(const Node& node);
  void refuseWrite(const Node& name, const Symbol& symbol);
  Value member(const Node& node);
  Value arrayProperty(const Node& node, const ArrayView& array);
  Value extent(const Node& node, const Application& access);
  bool isOutput(const Place& place) const;
  /// True if no other item can have the same indices.
  bool isItemsOwn(const Place& place) const;

  // assignments.cpp
  Value assignment(const Node& node, Use use);
  Value update(const Node& node, Use use);
  void rewindIndices(Place& place, const Emitter::Point& point);
  void accumulate(const Place& place, syntax::Operator op, Value operand, const Operation& at);
  bool updateConditionally(const Node& node, const Place& place);
  bool accumulateSpelledOut(const Node& node, Place& place);
  bool accumulateExtremum(const Node& node, Place& place);
  Value atomic(const Node& node, const Builtin& builtin, Use use);

  // calls.cpp
  Value application(const Node& node, Use use);
  Value callByName(const Node& node, Use use);
  void refuseCall(const Node& node, const Node& base);
  bool hasArity(const Node& call, std::size_t arity);
  void requireUnused(const Node& call, Use use);
  Value construct(const Node& node);
  Value callBuiltin(const Node& node, const Builtin& builtin, Use use);
  Value callSplit(const Node& node, const Builtin& builtin, Use use);
  Value bitcast(const Node& node);
  void print(const Node& node);
  /// Looks for errors in the arguments of a call that is itself in error.
  void skim(Nodes arguments);

  // funcs.cpp
  struct Argument;
  Value callFunc(const Node& node, const syntax::Func& func, Use use);
  std::vector<Argument> arguments(const Node& call, const syntax::Func& func);
  Argument argument(const Node& node, const syntax::Variable& parameter);
  std::vector<MaybeType> deduceGenerics(const Node& call, const syntax::Func& func,
                                        std::span<const Argument> arguments);
  MaybeType bindParameters(const syntax::Func& func, std::span<const MaybeType> generics,
                           std::span<const Argument> arguments);
  Symbol bindParameter(const syntax::Variable& parameter, const Argument& argument);
  void bindShapes(const syntax::Func& func, std::span<const Argument> arguments);
  void bindDim(const syntax::Func& func, const Node& dim, Expr actual,
               const syntax::Name& parameter, const Node* argument);
  void bindBoundary(const syntax::Variable& parameter);
  Argument placeholder(const syntax::Variable& parameter);

  // declarations.cpp
  Symbol localScalar(const syntax::Variable& variable, ir::Block* hoisted);
  Symbol localArray(const syntax::Variable& variable, ir::Block* hoisted);
  std::vector<Expr> fixedShape(const syntax::Variable& variable);
  using ElementVisitor = std::function<void(std::size_t offset, const Node& value)>;
  void forEachElement(const Node& list, std::span<const Expr> shape, std::size_t offset,
                      const ElementVisitor& visit);
  Expr constantElement(const Node& node, MaybeType type);
  /// Emits the statement that brings a local into scope.
  void introduce(ir::Stmt&& stmt, ir::Block* hoisted);

  // statements.cpp
  Value funcBody(const syntax::Func& func, MaybeType resultType);
  void statement(const Exits& exits, const syntax::Stmt& stmt, ir::Block* hoisted = nullptr);
  /// A block or the body of a statement, in a scope of its own.
  void inScope(const Exits& exits, const syntax::Stmt& stmt);
  ir::Block nested(const Exits& exits, const syntax::Stmt& stmt) {
    return out_.capture([&] { inScope(exits, stmt); });
  }
  void declaration(const syntax::Stmt& stmt, ir::Block* hoisted);
  void ifStatement(const Exits& exits, const syntax::Stmt& stmt);
  void switchStatement(Exits exits, const syntax::Stmt& stmt);
  std::vector<Expr> caseConditions(const syntax::Stmt& stmt);
  void jumpStatement(const Exits& exits, const syntax::Stmt& stmt);
  Expr returnedValue(const Exits& exits, const syntax::Stmt& stmt);

  // loops.cpp
  struct CountedLoop;
  void loop(Exits exits, const syntax::Stmt& stmt);
  void loopBody(Exits exits, const syntax::Stmt& body);
  void rangeLoop(const Exits& exits, const syntax::Stmt& stmt);
  void whileLoop(const Exits& exits, const syntax::Stmt& stmt);
  std::optional<CountedLoop> asCounted(const syntax::Stmt& stmt);
  std::optional<std::int64_t> constantStep(const Node& step, std::string_view index);

  void countedLoop(const Exits& exits, const syntax::Stmt& stmt, const CountedLoop& counted);
  void emitFor(const syntax::Stmt& stmt, Expr index, std::array<Expr, 3> range, ir::Block&& body);

  Unit& unit_;
  Reporter& reporter_;
  ir::Context& context_;
  ir::Kernel& kernel_;
  Emitter out_;
  Budget budget_;
  Scopes scopes_;

  Mode mode_ = Mode::Body;
  Indexing indexing_;
  Undecided undecided_;
  Places places_{kernel_, out_, reporter_, undecided_};
  std::vector<CallSite> calls_;
};

}  // namespace ndk::sema
