#include "compiler/sema/queries.h"

#include <algorithm>

#include "compiler/sema/library.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Stmt;
using syntax::StmtKind;

void addRoot(const syntax::Expr* expr, Names& names) {
  for (; expr->op == syntax::Operator::Comma; expr = expr->operands[0])
    addRoot(expr->operands[1], names);
  while (isApplication(*expr) || expr->kind == ExprKind::Member ||
         expr->kind == ExprKind::AddressOf) {
    expr = expr->operands[0];
  }
  if (expr->kind == ExprKind::Name) names.insert(expr->word.text);
}

bool writesArgument(const syntax::Func& func, std::size_t position) {
  return position < func.parameters.size() && func.parameters[position].isReference;
}

bool writesArgument(const syntax::Expr& call, std::size_t position, const Callees& callees) {
  if (callees.indirect.contains(&call)) {
    return std::ranges::any_of(callees.funcs.all(), [&](const auto& entry) {
      return writesArgument(*entry.second, position);
    });
  }
  const std::string_view name = call[0].word.text;
  if (const auto* func = callees.funcs.find(name)) return writesArgument(**func, position);
  const Builtin* builtin = findBuiltin(name);
  if (builtin != nullptr &&
      builtin->form == (position == 0 ? Builtin::Form::Atomic : Builtin::Form::Split))
    return true;
  const auto* kernel = callees.kernels.find(name);
  return name == "swap" || (kernel != nullptr && position < (*kernel)->inputs.size() &&
                            isInPlace(**kernel, (*kernel)->inputs[position]));
}

void collectCalls(const syntax::Expr* expr, const Names& callees,
                  std::vector<const syntax::Expr*>& calls) {
  if (expr == nullptr) return;
  if (expr->kind == ExprKind::Call && (*expr)[0].kind == ExprKind::Name &&
      callees.contains((*expr)[0].word.text))
    calls.push_back(expr);
  for (const syntax::Expr* operand : expr->operands) collectCalls(operand, callees, calls);
}

void collectCalls(const Stmt& stmt, const Names& callees, std::vector<const syntax::Expr*>& calls) {
  for (const syntax::Expr* expr : stmt.exprs) collectCalls(expr, callees, calls);
  for (const syntax::Variable& variable : stmt.variables)
    collectCalls(variable.value, callees, calls);
  for (const Stmt* child : stmt.children) collectCalls(*child, callees, calls);
}

bool isLiterally(const syntax::Expr* expr, bool truth) {
  if (expr == nullptr) return truth;
  if (expr->kind != ExprKind::Number) return isName(*expr, truth ? "true" : "false");
  return isInteger(expr->number.type) && (expr->number.integer != 0) == truth;
}

void collectWrites(const syntax::Expr& expr, const Callees& callees, Names& names) {
  if (expr.kind == ExprKind::Assign || expr.kind == ExprKind::PreIncrement ||
      expr.kind == ExprKind::PostIncrement) {
    addRoot(expr.operands[0], names);
  }
  for (std::size_t i = 0; i < expr.operands.size(); ++i) {
    if (expr.kind == ExprKind::Call && i > 0 && writesArgument(expr, i - 1, callees)) {
      addRoot(expr.operands[i], names);
    }
    collectWrites(expr[i], callees, names);
  }
}

/// Leaves out the statements inside `stmt`.
void collectWrites(const Stmt& stmt, const Callees& callees, Names& names) {
  for (const syntax::Expr* expr : stmt.exprs) {
    if (expr != nullptr) collectWrites(*expr, callees, names);
  }
  for (const syntax::Variable& variable : stmt.variables) {
    if (variable.value != nullptr) collectWrites(*variable.value, callees, names);
  }
}

}  // namespace

bool mayTakeFunction(const syntax::Func& func, const syntax::Variable& parameter) {
  return parameter.shape.empty() && !parameter.isReference &&
         std::ranges::count(func.generics, parameter.type.text, &syntax::Name::text) != 0;
}

std::vector<const syntax::Expr*> indirectCallsOf(const syntax::Func& func) {
  Names callable;
  for (const syntax::Variable& parameter : func.parameters) {
    if (mayTakeFunction(func, parameter)) callable.insert(parameter.name.text);
  }
  std::vector<const syntax::Expr*> calls;
  if (!callable.empty()) collectCalls(*func.body, callable, calls);
  return calls;
}

bool isInPlace(const syntax::Kernel& kernel, const syntax::Variable& parameter) {
  const auto isNamed = [&](const auto& other) { return other.name.text == parameter.name.text; };
  return std::ranges::any_of(kernel.inputs, isNamed) &&
         std::ranges::any_of(kernel.outputs, isNamed);
}

bool isSlice(const syntax::Expr* expr) {
  return expr->kind == ExprKind::AnySize || expr->kind == ExprKind::Range;
}

bool isName(const syntax::Expr& expr, std::string_view name) {
  return expr.kind == ExprKind::Name && expr.word.text == name;
}

bool isApplication(const syntax::Expr& expr) {
  return expr.kind == ExprKind::Call || expr.kind == ExprKind::Index;
}

Application flatten(const syntax::Expr& expr, Slices slices) {
  const auto keepsDim = [](const syntax::Expr* index) {
    return index->kind == ExprKind::AnySize || index->kind == ExprKind::Range;
  };
  Application application{&expr};
  for (; isApplication(*application.base); application.base = application.base->operands[0]) {
    const auto& operands = application.base->operands;
    if (slices == Slices::Stop && application.base != &expr &&
        std::ranges::any_of(operands, keepsDim))
      break;
    application.arguments.insert(application.arguments.end(), operands.rbegin(),
                                 operands.rend() - 1);
  }
  std::ranges::reverse(application.arguments);
  return application;
}

bool isSameExpr(const syntax::Expr& a, const syntax::Expr& b) {
  const auto same = [](const syntax::Expr* x, const syntax::Expr* y) { return isSameExpr(*x, *y); };
  if (isApplication(a) && isApplication(b)) {
    const Application x = flatten(a, Slices::Stop), y = flatten(b, Slices::Stop);
    return same(x.base, y.base) && std::ranges::equal(x.arguments, y.arguments, same);
  }
  return a.kind == b.kind && a.word.text == b.word.text &&
         std::ranges::equal(a.operands, b.operands, same);
}

void collectMentions(const syntax::Expr& expr, Names& names) {
  if (expr.kind == ExprKind::Name || expr.kind == ExprKind::Instantiate) {
    names.insert(expr.word.text);
  }
  for (const syntax::Expr* operand : expr.operands) collectMentions(*operand, names);
}

Names writesOf(const syntax::Expr& expr, const Callees& callees) {
  Names names;
  collectWrites(expr, callees, names);
  return names;
}

const Names& WriteSets::of(const Stmt& stmt) {
  const auto [entry, isNew] = sets_.try_emplace(&stmt);
  Names& names = entry->second;
  if (!isNew) return names;
  collectWrites(stmt, callees_, names);
  for (const Stmt* child : stmt.children) {
    if (child->children.empty()) {
      collectWrites(*child, callees_, names);
    } else {
      const Names& inner = of(*child);
      names.insert(inner.begin(), inner.end());
    }
  }
  return names;
}

bool jumpsOut(const Stmt& stmt, StmtKind jump) {
  const bool isLoop = stmt.kind >= StmtKind::While && stmt.kind <= StmtKind::Nest;
  if (isLoop || (stmt.kind == StmtKind::Switch && jump == StmtKind::Break)) return false;
  return stmt.kind == jump || std::ranges::any_of(stmt.children, [&](const Stmt* child) {
           return jumpsOut(*child, jump);
         });
}

bool mayFallThrough(const Stmt& stmt) {
  const auto falls = [](const Stmt* child) { return mayFallThrough(*child); };
  switch (stmt.kind) {
    case StmtKind::Break:
    case StmtKind::Continue:
    case StmtKind::Return: return false;
    case StmtKind::Block: {
      bool isReached = true;
      for (const Stmt* child : stmt.children) {
        isReached = child->kind == StmtKind::Case || (isReached && falls(child));
      }
      return isReached;
    }
    case StmtKind::If:
      return stmt.children.size() == stmt.exprs.size() || std::ranges::any_of(stmt.children, falls);
    case StmtKind::While:
    case StmtKind::For:
      return !isLiterally(stmt.exprs[0], true) || jumpsOut(*stmt.children.back(), StmtKind::Break);
    case StmtKind::DoWhile: {
      const Stmt& body = *stmt.children[0];
      const bool isTested = falls(&body) || jumpsOut(body, StmtKind::Continue);
      return (isTested && !isLiterally(stmt.exprs[0], true)) || jumpsOut(body, StmtKind::Break);
    }
    case StmtKind::Switch: {
      const Stmt& body = *stmt.children[0];
      const bool hasDefault = std::ranges::any_of(body.children, [](const Stmt* child) {
        return child->kind == StmtKind::Case && child->exprs.empty();
      });
      return !hasDefault || falls(&body) || jumpsOut(body, StmtKind::Break);
    }
    default: return true;
  }
}

bool containsReturn(const Stmt& stmt) {
  return stmt.kind == StmtKind::Return || std::ranges::any_of(stmt.children, [](const Stmt* child) {
           return containsReturn(*child);
         });
}

}  // namespace ndk::sema
