#include "compiler/syntax/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/support/limits.h"
#include "compiler/syntax/c_types.h"
#include "compiler/syntax/literals.h"
#include "compiler/syntax/scanner.h"
#include "runtime/support/types.h"

namespace ndk::syntax {
namespace {

/// That of `?:` and the assignments, which alone group from the right.
constexpr int kAssignmentPrecedence = 1;

int precedenceOf(std::string_view spelling) {
  switch (operatorSpelled(spelling)) {
    case Operator::Comma: return 0;
    case Operator::None: return kAssignmentPrecedence;
    case Operator::LogicalOr: return 2;
    case Operator::LogicalAnd: return 3;
    case Operator::Or: return 4;
    case Operator::Xor: return 5;
    case Operator::And: return 6;
    case Operator::Equal:
    case Operator::NotEqual: return 7;
    case Operator::Less:
    case Operator::LessEqual:
    case Operator::Greater:
    case Operator::GreaterEqual: return 8;
    case Operator::ShiftLeft:
    case Operator::ShiftRight: return 9;
    case Operator::Add:
    case Operator::Subtract: return 10;
    default: return 11;
  }
}

ExprKind kindOfPrefix(std::string_view spelling) {
  if (isLetter(spelling[0])) return ExprKind::Cast;
  if (spelling == "&") return ExprKind::AddressOf;
  return spelling.size() == 2 ? ExprKind::PreIncrement : ExprKind::Unary;
}

template <class T>
std::vector<T> takeFrom(std::vector<T>& stack, std::size_t size) {
  std::vector<T> taken(std::make_move_iterator(stack.begin() + static_cast<std::ptrdiff_t>(size)),
                       std::make_move_iterator(stack.end()));
  stack.resize(size);
  return taken;
}

}  // namespace

std::uint32_t Builder::offsetOf(const char* at) const {
  return static_cast<std::uint32_t>(at - text_.data());
}

Builder::Mark Builder::mark(const char* at) const {
  return {offsetOf(at),  previousEnd_,      tokens_.size(), exprs_.size(),
          stmts_.size(), variables_.size(), axes_.size()};
}

void Builder::rewind(const Mark& mark) {
  previousEnd_ = mark.previousEnd;
  tokens_.resize(mark.tokens);
  exprs_.resize(mark.exprs);
  stmts_.resize(mark.stmts);
  variables_.resize(mark.variables);
  axes_.resize(mark.axes);
}

void Builder::pushToken(const char* begin, const char* end) {
  tokens_.push_back({{begin, end}, {offsetOf(begin), offsetOf(end)}});
}

bool Builder::isGeneric(std::string_view word) const {
  return std::ranges::find(generics_, word, &Name::text) != generics_.end();
}

bool Builder::isType(std::string_view word) const {
  return builtinType(word) || isGeneric(word) || typesOfC_.contains(word);
}

void Builder::translateTypeOfC(Name& type) const {
  if (const auto own = typeOfC(type.text); own && !isGeneric(type.text)) type.text = nameOf(*own);
}

bool Builder::follows(std::string_view name) const {
  return exprs_.back()->kind == ExprKind::Name && exprs_.back()->word.text == name;
}

void Builder::enter(Nesting nesting, const char* at) {
  if (++depth_[static_cast<std::size_t>(nesting)] <= kMaxNesting) return;
  diagnostics_.error(
      "limit", {offsetOf(at), offsetOf(at)},
      fmt::format("the nesting of {} is past the limit of {}",
                  nesting == Nesting::Brackets ? "brackets" : "statements", kMaxNesting));
  throw ParseAbandoned{};
}

void Builder::fail(const char* at, std::string_view expected, const char* opener) const {
  SyntaxError error{offsetOf(at), previousEnd_, expected};
  if (opener != nullptr) error.opener = {offsetOf(opener), offsetOf(opener) + 1};
  throw error;
}

void Builder::recover(const SyntaxError& error, const Mark& mark) {
  // A brace that is missing after an error was most likely skipped with it.
  const bool isCascade =
      lastFailure_ == error.offset || (lastFailure_ > mark.offset && error.expected == "`}`");
  if (!isCascade) report(error, mark.offset, text_, diagnostics_);
  lastFailure_ = error.offset;
  if (diagnostics_.all().size() >= earlierDiagnostics_ + kMaxErrors) throw ParseAbandoned{};
  rewind(mark);
}

const char* Builder::recoverStatement(const SyntaxError& error, const Mark& mark) {
  recover(error, mark);
  return text_.data() + endOfBrokenStatement(text_, mark.offset, error.offset);
}

const char* Builder::recoverItem(const SyntaxError& error, const Mark& mark) {
  recover(error, mark);
  generics_.clear();
  funcAttributes_.clear();
  return text_.data() + endOfBrokenItem(text_, mark.offset, error.offset);
}

std::vector<Name> Builder::takeTokens(const Mark& mark) { return takeFrom(tokens_, mark.tokens); }

std::vector<const Expr*> Builder::takeExprs(const Mark& mark) {
  return takeFrom(exprs_, mark.exprs);
}

std::vector<const Stmt*> Builder::takeStmts(const Mark& mark) {
  return takeFrom(stmts_, mark.stmts);
}

std::vector<Variable> Builder::takeVariables(const Mark& mark) {
  return takeFrom(variables_, mark.variables);
}

Attribute Builder::takeAttribute(const Mark& mark) {
  return {takeTokens(mark)[0], takeExprs(mark), rangeFrom(mark)};
}

const Expr* Builder::pop() {
  const Expr* top = exprs_.back();
  exprs_.pop_back();
  return top;
}

Expr& Builder::push(ExprKind kind, SourceRange range, Name word,
                    std::vector<const Expr*> operands) {
  Expr& expr = file_.exprs.emplace_back(Expr{.kind = kind, .range = range, .word = word});
  expr.operands = std::move(operands);
  for (const Expr* operand : expr.operands) expr.depth = std::max(expr.depth, operand->depth);
  // `f(x)` and `a[i]` are no operators; the limit on brackets bounds them.
  const bool isApplication = kind == ExprKind::Call || kind == ExprKind::Index;
  if (!expr.operands.empty() && !(isApplication && expr[0].kind == ExprKind::Name)) ++expr.depth;
  if (expr.depth > kMaxExpressionDepth) {
    diagnostics_
        .error("limit", word.text.empty() ? range : word.range,
               fmt::format("this expression is past the limit of {} operators deep",
                           kMaxExpressionDepth))
        .hint("split it over several statements");
    throw ParseAbandoned{};
  }
  exprs_.push_back(&expr);
  return expr;
}

void Builder::number(const Mark& mark) {
  const Name token = takeTokens(mark)[0];
  push(ExprKind::Number, token.range, token, {}).number = readNumber(token, diagnostics_);
  if (diagnostics_.all().size() >= earlierDiagnostics_ + kMaxErrors) throw ParseAbandoned{};
}

void Builder::string(const Mark& mark) {
  std::string& text = file_.strings.emplace_back();
  for (const Name& token : takeTokens(mark)) text += readString(token, diagnostics_);
  push(ExprKind::String, rangeFrom(mark), {text, rangeFrom(mark)}, {});
}

void Builder::name(const Mark& mark) {
  Name token = takeTokens(mark)[0];
  if (isType(wordAt(token.text))) translateTypeOfC(token);
  push(ExprKind::Name, token.range, token, {});
}

void Builder::group(const Mark& mark) {
  // The expression in the parentheses is the newest node.
  file_.exprs.back().range = rangeFrom(mark);
}

void Builder::suffix(ExprKind kind, const Mark& mark) {
  const std::vector<Name> tokens = takeTokens(mark);
  std::vector<const Expr*> operands = takeFrom(exprs_, mark.exprs - 1);
  const SourceRange range = {operands[0]->range.begin, previousEnd_};
  Expr& expr = push(kind, range, tokens.empty() ? Name{} : tokens[0], std::move(operands));
  if (kind == ExprKind::PostIncrement) expr.op = operatorSpelled(expr.word.text.substr(1));
}

void Builder::instantiate(const Mark& mark) {
  std::vector<const Expr*> types = takeExprs(mark);
  const Name callee = pop()->word;
  push(ExprKind::Instantiate, {callee.range.begin, previousEnd_}, callee, std::move(types));
}

void Builder::limit(const Mark& mark) {
  const std::string& name =
      file_.strings.emplace_back(fmt::format("numeric_limits::{}", takeTokens(mark)[0].text));
  push(ExprKind::Instantiate, rangeFrom(mark), {name, rangeFrom(mark)}, takeExprs(mark));
}

void Builder::prefixes(const Mark& mark) {
  for (; tokens_.size() > mark.tokens; tokens_.pop_back()) {
    Name token = tokens_.back();
    const ExprKind kind = kindOfPrefix(token.text);
    SourceRange range = {token.range.begin, previousEnd_};
    if (kind == ExprKind::Cast) {
      range.begin = static_cast<std::uint32_t>(text_.rfind('(', range.begin));
      translateTypeOfC(token);
    }
    push(kind, range, token, {pop()}).op = operatorSpelled(token.text.substr(0, 1));
  }
}

void Builder::applyOperator(const Name& token) {
  const bool isConditional = token.text == "?";
  std::vector<const Expr*> operands = takeFrom(exprs_, exprs_.size() - (isConditional ? 3 : 2));
  const SourceRange range = {operands.front()->range.begin, operands.back()->range.end};
  Operator op = operatorSpelled(token.text);
  ExprKind kind = isConditional ? ExprKind::Conditional : ExprKind::Binary;
  if (op == Operator::None && !isConditional) {
    kind = ExprKind::Assign;
    op = operatorSpelled(token.text.substr(0, token.text.size() - 1));
  }
  push(kind, range, token, std::move(operands)).op = op;
}

void Builder::operators(const Mark& mark) {
  if (tokens_.size() == mark.tokens) return;
  const std::vector<const Expr*> operands = takeExprs(mark);
  auto next = operands.begin();
  exprs_.push_back(*next++);
  std::vector<Name> waiting;
  for (const Name& token : takeTokens(mark)) {
    const int precedence = precedenceOf(token.text);
    const int bound = precedence == kAssignmentPrecedence ? precedence + 1 : precedence;
    for (; !waiting.empty() && precedenceOf(waiting.back().text) >= bound; waiting.pop_back()) {
      applyOperator(waiting.back());
    }
    waiting.push_back(token);
    if (token.text == "?") exprs_.push_back(*next++);
    exprs_.push_back(*next++);
  }
  for (; !waiting.empty(); waiting.pop_back()) applyOperator(waiting.back());
}

void Builder::range(const Mark& mark) {
  if (exprs_.size() > mark.exprs + 1) node<ExprKind::Range>(mark);
}

void Builder::typeName(const Mark& mark) {
  if (tokens_.size() == mark.tokens + 1) return;
  std::string& words = file_.strings.emplace_back();
  for (const Name& word : takeTokens(mark))
    words.append(words.empty() ? "" : " ").append(word.text);
  tokens_.push_back({words, rangeFrom(mark)});
}

void Builder::variableType(const Mark& mark) {
  declared_ = {.shape = takeExprs(mark)};
  for (const Name& token : takeTokens(mark)) {
    if (token.text == "const" || (token.text == "constexpr" && !isGeneric(token.text))) {
      declared_.isConst = true;
    } else {
      declared_.type = token;
    }
  }
  expandVectorType(declared_.type, declared_.shape);
}

void Builder::expandVectorType(Name& type, std::vector<const Expr*>& shape) {
  translateTypeOfC(type);
  const std::optional<VectorType> vector = vectorType(type.text);
  if (!vector || isType(type.text)) return;
  const Name digit{type.text.substr(type.text.size() - 1), {type.range.end - 1, type.range.end}};
  push(ExprKind::Number, digit.range, digit, {}).number.integer =
      static_cast<std::uint64_t>(vector->length);
  shape.push_back(pop());
  type.text = nameOf(vector->element);
}

void Builder::variableName(const Mark& mark) {
  const std::vector<Name> tokens = takeTokens(mark);
  // Each variable copies the shape, so one that is too long even with `...` stops here.
  if (declared_.shape.size() > kMaxRank + 1) {
    diagnostics_.error("limit", tokens.back().range,
                       fmt::format("`{}` has {} dims, past the limit of {}", tokens.back().text,
                                   declared_.shape.size(), kMaxRank));
    throw ParseAbandoned{};
  }
  Variable& variable = variables_.emplace_back(declared_);
  variable.isReference = tokens.size() == 2;
  variable.name = tokens.back();
}

void Builder::variableDims(const Mark& mark) {
  // As in C, `float32[3] a[2]` is two arrays of three.
  const std::vector<const Expr*> dims = takeExprs(mark);
  std::vector<const Expr*>& shape = variables_.back().shape;
  shape.insert(shape.begin(), dims.begin(), dims.end());
}

void Builder::variableValue(const Mark&) { variables_.back().value = pop(); }

void Builder::variableAttribute(const Mark& mark) {
  variables_.back().attributes.push_back(takeAttribute(mark));
}

void Builder::pushStatement(StmtKind kind, const Mark& mark) {
  const std::vector<Name> tokens = takeTokens(mark);
  // The two forms of `for` share a rule, and only one of them names an index.
  if (kind == StmtKind::For && !tokens.empty()) kind = StmtKind::ForIn;
  Stmt stmt{kind,
            rangeFrom(mark),
            tokens.empty() ? Name{} : tokens[0],
            takeExprs(mark),
            takeStmts(mark),
            takeVariables(mark),
            takeFrom(axes_, mark.axes)};
  for (const Axis& axis : stmt.axes) stmt.exprs.push_back(axis.extent);
  stmts_.push_back(&file_.stmts.emplace_back(std::move(stmt)));
}

void Builder::generics(const Mark& mark) {
  generics_ = takeTokens(mark);
  if (generics_.size() <= kMaxParameters) return;
  diagnostics_.error(
      "limit", generics_[kMaxParameters].range,
      fmt::format("the generics are past the limit of {} parameters", kMaxParameters));
  throw ParseAbandoned{};
}

void Builder::constant(const Mark& mark) { file_.constants.push_back(takeVariables(mark)[0]); }

void Builder::func(const Mark& mark) {
  std::vector<Name> tokens = takeTokens(mark);
  std::vector<const Expr*> shape = takeExprs(mark);
  expandVectorType(tokens[0], shape);
  file_.funcs.push_back({tokens[0], std::move(shape), tokens[1], std::exchange(generics_, {}),
                         takeVariables(mark), takeStmts(mark)[0],
                         std::exchange(funcAttributes_, {})});
}

void Builder::axis(const Mark& mark) {
  if (tokens_.size() > mark.tokens) axis_.name = takeTokens(mark)[0];
  axis_.extent = pop();
  axis_.range = rangeFrom(mark);
  axes_.push_back(std::exchange(axis_, {}));
}

void Builder::signature(const Mark& mark) {
  kernel_.axes = takeFrom(axes_, mark.axes);
  kernel_.inputs = takeVariables(mark);
  kernel_.signature = rangeFrom(mark);
}

void Builder::kernel(const Mark& mark) {
  if (tokens_.size() > mark.tokens) kernel_.name = takeTokens(mark)[0];
  kernel_.generics = std::exchange(generics_, {});
  kernel_.body = takeStmts(mark);
  kernel_.range = rangeFrom(mark);
  file_.kernels.push_back(std::exchange(kernel_, {}));
}

}  // namespace ndk::syntax
