#include "compiler/sema/statements.h"

#include <algorithm>
#include <map>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_assignments.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/declarations.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/fixed_values.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/loops.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/ranks.h"
#include "compiler/support/limits.h"

namespace ndk::sema {
namespace {

using syntax::Stmt;
using syntax::StmtKind;

/// A loop in the source takes up to three levels of the IR.
constexpr int kMaxBlockDepth = 4 * kMaxNesting;

bool isDeeperThan(const ir::Block& block, int depth) {
  if (depth < 0) return !block.empty();
  return std::ranges::any_of(block, [&](const ir::Stmt& stmt) {
    return isDeeperThan(stmt.body, depth - 1) || isDeeperThan(stmt.otherwise, depth - 1);
  });
}

bool isLabel(const Stmt* stmt) { return stmt->kind == StmtKind::Case; }

/// Drops the jump to `target` that `block` ends with, if any.
void dropFinalJump(ir::Block& block, const JumpTarget& target) {
  if (!block.empty() && block.back().kind == ir::StmtKind::Exit &&
      block.back().label == target.label) {
    block.pop_back();
  }
}

/// A block or the body of a statement, in a scope of its own.
void inScope(Context& cx, const Exits& exits, const Stmt& stmt) {
  const auto level = cx.budget.enter(Nesting::Statements, stmt.range);
  const Scopes::Guard scope(cx.scopes);
  if (stmt.kind != StmtKind::Block) return lowerStatement(cx, exits, stmt);
  for (const Stmt* child : stmt.children) lowerStatement(cx, exits, *child);
}

[[gnu::noinline]] void ifStatement(Context& cx, const Exits& exits, const Stmt& stmt) {
  struct Arm {
    ir::Block test;
    Expr condition;
    ir::Block body;
  };
  std::vector<Arm> arms(stmt.exprs.size());
  for (std::size_t k = 0; k < arms.size(); ++k) {
    arms[k].test = cx.out.capture([&] { arms[k].condition = lowerCondition(cx, *stmt.exprs[k]); });
    arms[k].body = lowerNested(cx, exits, *stmt.children[k]);
  }
  ir::Block rest = stmt.children.size() > arms.size()
                       ? lowerNested(cx, exits, *stmt.children.back())
                       : ir::Block();

  // In a long chain each arm jumps past the others, so that the blocks do not nest.
  constexpr std::size_t kLongestNestedChain = 32;
  const std::size_t flat = arms.size() - std::min(arms.size(), kLongestNestedChain);
  for (std::size_t k = arms.size(); k-- > flat;) {
    rest = cx.out.capture([&] {
      cx.out.append(std::move(arms[k].test));
      cx.out.branch(arms[k].condition, std::move(arms[k].body), std::move(rest));
    });
  }
  JumpTarget end = cx.out.target();
  ir::Block chain = cx.out.capture([&] {
    for (Arm& arm : std::span(arms).first(flat)) {
      cx.out.append(std::move(arm.test));
      ir::append(arm.body, cx.out.capture([&] { cx.out.jump(end); }));
      cx.out.branch(arm.condition, std::move(arm.body));
    }
    cx.out.append(std::move(rest));
  });
  cx.out.enclose(end, std::move(chain));
}

/// For each label of a `switch`, when control enters there.
[[gnu::noinline]] std::vector<Expr> caseConditions(Context& cx, const Stmt& stmt) {
  const Node& source = *stmt.exprs[0];
  Value subject = lowerExpr(cx, source);
  if (!requireInteger(cx, subject, source, "type-mismatch", "what a `switch` tests")) subject = {};
  if (subject) subject = {cx.out.freeze(as(subject, promoted(subject.type())))};

  std::vector<Expr> conditions;
  std::map<std::optional<std::int64_t>, SourceRange> seen;
  std::optional<std::size_t> fallback;
  Expr matched = cx.exprs.boolean(false);
  for (const Stmt* label : stmt.children[0]->children) {
    if (!isLabel(label)) continue;
    Expr& condition = conditions.emplace_back(cx.exprs.boolean(false));
    std::optional<std::int64_t> key;
    if (label->exprs.empty()) {
      fallback = conditions.size() - 1;
    } else {
      key = lowerConstantInteger(cx, *label->exprs[0], "a case");
      if (!key) continue;
    }
    if (key && subject) {
      const Expr constant = cx.exprs.integer(*key, subject.type());
      key = constant.integer();
      condition = eq(subject.expr, constant);
      matched = cx.out.shallow(matched | condition);
    }
    if (const auto [first, isNew] = seen.emplace(key, label->range); !isNew) {
      cx.reporter.error("duplicate-case", label->range, "this `switch` already has this label")
          .note(first->second, "the first is here");
    }
  }
  if (fallback) conditions[*fallback] = ~matched;
  return conditions;
}

// The code after a label runs if control enters there, or at a label that falls through to it.
[[gnu::noinline]] void switchStatement(Context& cx, Exits exits, const Stmt& stmt) {
  const std::vector<Expr> conditions = caseConditions(cx, stmt);
  const auto level = cx.budget.enter(Nesting::Statements, stmt.range);
  const Scopes::Guard scope(cx.scopes);
  ir::Block hoisted;
  JumpTarget end = cx.out.target();
  exits.onBreak = &end;

  const std::vector<const Stmt*>& children = stmt.children[0]->children;
  auto condition = conditions.begin();
  Expr runs = cx.exprs.boolean(false);
  ir::Block cases = cx.out.capture([&] {
    for (auto next = children.begin(); next != children.end();) {
      for (; next != children.end() && isLabel(*next); ++next)
        runs = cx.out.shallow(runs | *condition++);
      bool fallsThrough = true;
      ir::Block block = cx.out.capture([&] {
        for (; next != children.end() && !isLabel(*next); ++next) {
          lowerStatement(cx, exits, **next, &hoisted);
          fallsThrough = fallsThrough && mayFallThrough(**next);
        }
      });
      if (!fallsThrough) dropFinalJump(block, end);
      cx.out.branch(runs, std::move(block));
      if (!fallsThrough) runs = cx.exprs.boolean(false);
    }
  });
  cx.out.append(std::move(hoisted));
  cx.out.enclose(end, std::move(cases));
}

[[gnu::noinline]] void expressionStatement(Context& cx, const Node& node) {
  if (rankOf(cx, node) == 0 || calleeOf(cx, node).kernel != nullptr) return lowerEffects(cx, node);
  inMemory(cx, lowerArray(cx, node), node.range);
}

Expr returnedValue(Context& cx, const Exits& exits, const Stmt& stmt) {
  const syntax::Func* func = exits.func;
  const bool needsValue = func != nullptr && !isVoid(*func);
  if (needsValue && !stmt.exprs.empty() && exits.resultArray) {
    assignArray(cx, exits.resultArray, lowerArrayFor(cx, *stmt.exprs[0], exits.resultArray),
                stmt.exprs[0]->range);
    return {};
  }
  if (needsValue && !stmt.exprs.empty()) {
    return convertImplicitly(cx.reporter, lowerExpr(cx, *stmt.exprs[0]), exits.resultType,
                             stmt.exprs[0]->range);
  }
  if (needsValue) {
    cx.reporter.error("missing-return", stmt.range, "`{}` must return a value", func->name.text);
  } else if (!stmt.exprs.empty() && func != nullptr) {
    cx.reporter.error("misplaced-statement", stmt.range, "`{}` is `void`, and returns no value",
                      func->name.text);
  } else if (!stmt.exprs.empty()) {
    cx.reporter.error("misplaced-statement", stmt.range, "a kernel returns no value")
        .hint("write the value to an output; a bare `return` ends the item");
  }
  return {};
}

[[gnu::noinline]] void jumpStatement(Context& cx, const Exits& exits, const Stmt& stmt) {
  const bool isBreak = stmt.kind == StmtKind::Break;
  if (exits.isInNest && (isBreak ? exits.onBreak == nullptr : stmt.kind == StmtKind::Return)) {
    cx.reporter
        .error("misplaced-statement", stmt.range, "`{}` cannot leave a nest",
               isBreak ? "break" : "return")
        .hint("`continue` ends the item");
    return;
  }
  if (stmt.kind == StmtKind::Return) {
    cx.out.assign(exits.result, returnedValue(cx, exits, stmt));
    return cx.out.jump(*exits.onReturn);
  }
  if (stmt.kind == StmtKind::Case) {
    cx.reporter.error("misplaced-statement", stmt.range,
                      "this label is not directly inside a `switch`");
    return;
  }
  if (JumpTarget* target = isBreak ? exits.onBreak : exits.onContinue) return cx.out.jump(*target);
  Diagnostic& error = cx.reporter.error("misplaced-statement", stmt.range,
                                        "`{}` is outside any loop", isBreak ? "break" : "continue");
  if (exits.func == nullptr) error.hint("`return` ends the item");
}

}  // namespace

void lowerKernelBody(Context& cx, std::span<const Stmt* const> body) {
  JumpTarget end = cx.out.target();
  const Exits exits{.onReturn = &end};
  ir::Block block = cx.out.capture([&] {
    for (const Stmt* stmt : body) lowerStatement(cx, exits, *stmt);
  });
  if (isDeeperThan(block, kMaxBlockDepth)) {
    cx.reporter.pastLimit(body[0]->range,
                          "the nesting of branches in this body is past the limit of {}",
                          kMaxNesting);
  }
  cx.out.enclose(end, std::move(block));
}

Value lowerFuncBody(Context& cx, const syntax::Func& func, MaybeType resultType,
                    const View& resultArray) {
  Exits exits{.func = &func, .resultType = resultType, .resultArray = resultArray};
  std::span body(func.body->children);
  const auto returns = [](const Stmt* stmt) { return containsReturn(*stmt); };
  if (!body.empty() && body.back()->kind == StmtKind::Return &&
      std::ranges::none_of(body.first(body.size() - 1), returns)) {
    for (const Stmt* stmt : body.first(body.size() - 1)) lowerStatement(cx, exits, *stmt);
    return {returnedValue(cx, exits, *body.back())};
  }
  if (resultType && !resultArray)
    exits.result = cx.out.variable(func.name.text, cx.exprs.integer(0, *resultType));
  JumpTarget end = cx.out.target();
  exits.onReturn = &end;
  ir::Block block = cx.out.capture([&] {
    for (const Stmt* stmt : body) lowerStatement(cx, exits, *stmt);
  });
  cx.out.enclose(end, std::move(block));
  return {exits.result};
}

void lowerStatement(Context& cx, const Exits& exits, const Stmt& stmt, ir::Block* hoisted) {
  cx.budget.countWork(stmt.range);
  switch (stmt.kind) {
    case StmtKind::Empty: return;
    case StmtKind::Expression: return expressionStatement(cx, *stmt.exprs[0]);
    case StmtKind::Declaration: return lowerDeclaration(cx, stmt, hoisted);
    case StmtKind::Block: return inScope(cx, exits, stmt);
    case StmtKind::If: return ifStatement(cx, exits, stmt);
    case StmtKind::While:
    case StmtKind::DoWhile:
    case StmtKind::For:
    case StmtKind::ForIn: return lowerLoop(cx, exits, stmt);
    case StmtKind::Nest: return lowerNestStatement(cx, exits, stmt);
    case StmtKind::Switch: return switchStatement(cx, exits, stmt);
    default: return jumpStatement(cx, exits, stmt);
  }
}

ir::Block lowerNested(Context& cx, const Exits& exits, const Stmt& stmt) {
  return cx.out.capture([&] { inScope(cx, exits, stmt); });
}

}  // namespace ndk::sema
