#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/lowering.h"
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

}  // namespace

void Lowering::kernelBody(std::span<const Stmt* const> body) {
  JumpTarget end = out_.target();
  const Exits exits{.onReturn = &end};
  ir::Block block = out_.capture([&] {
    for (const Stmt* stmt : body) statement(exits, *stmt);
  });
  if (isDeeperThan(block, kMaxBlockDepth)) {
    reporter_.pastLimit(body[0]->range,
                        "the nesting of branches in this body is past the limit of {}",
                        kMaxNesting);
  }
  out_.enclose(end, std::move(block));
}

[[gnu::noinline]] Value Lowering::funcBody(const syntax::Func& func, MaybeType resultType) {
  Exits exits{&func, resultType};
  std::span body(func.body->children);
  const auto returns = [](const Stmt* stmt) { return containsReturn(*stmt); };
  if (!body.empty() && body.back()->kind == StmtKind::Return &&
      std::ranges::none_of(body.first(body.size() - 1), returns)) {
    for (const Stmt* stmt : body.first(body.size() - 1)) statement(exits, *stmt);
    return {returnedValue(exits, *body.back())};
  }
  if (resultType) {
    exits.result = out_.variable(func.name.text, context_.integer(0, *resultType));
  }
  JumpTarget end = out_.target();
  exits.onReturn = &end;
  ir::Block block = out_.capture([&] {
    for (const Stmt* stmt : body) statement(exits, *stmt);
  });
  out_.enclose(end, std::move(block));
  return {exits.result};
}

void Lowering::statement(const Exits& exits, const Stmt& stmt, ir::Block* hoisted) {
  budget_.countWork(stmt.range);
  switch (stmt.kind) {
    case StmtKind::Empty: return;
    case StmtKind::Expression: return discard(*stmt.exprs[0]);
    case StmtKind::Declaration: return declaration(stmt, hoisted);
    case StmtKind::Block: return inScope(exits, stmt);
    case StmtKind::If: return ifStatement(exits, stmt);
    case StmtKind::While:
    case StmtKind::DoWhile:
    case StmtKind::For:
    case StmtKind::ForIn: return loop(exits, stmt);
    case StmtKind::Switch: return switchStatement(exits, stmt);
    default: return jumpStatement(exits, stmt);
  }
}

[[gnu::noinline]] void Lowering::declaration(const Stmt& stmt, ir::Block* hoisted) {
  for (const syntax::Variable& variable : stmt.variables) {
    scopes_.declare(variable.name, variable.shape.empty() ? localScalar(variable, hoisted)
                                                          : localArray(variable, hoisted));
  }
}

void Lowering::inScope(const Exits& exits, const Stmt& stmt) {
  const auto level = budget_.enter(Nesting::Statements, stmt.range);
  const Scopes::Guard scope(scopes_);
  if (stmt.kind != StmtKind::Block) return statement(exits, stmt);
  for (const Stmt* child : stmt.children) statement(exits, *child);
}

[[gnu::noinline]] void Lowering::ifStatement(const Exits& exits, const Stmt& stmt) {
  struct Arm {
    ir::Block test;
    Expr condition;
    ir::Block body;
  };
  std::vector<Arm> arms(stmt.exprs.size());
  for (std::size_t k = 0; k < arms.size(); ++k) {
    arms[k].test = out_.capture([&] { arms[k].condition = truth(*stmt.exprs[k]); });
    arms[k].body = nested(exits, *stmt.children[k]);
  }
  ir::Block rest =
      stmt.children.size() > arms.size() ? nested(exits, *stmt.children.back()) : ir::Block();

  // In a long chain each arm jumps past the others, so that the blocks do not nest.
  constexpr std::size_t kLongestNestedChain = 32;
  const std::size_t flat = arms.size() - std::min(arms.size(), kLongestNestedChain);
  for (std::size_t k = arms.size(); k-- > flat;) {
    rest = out_.capture([&] {
      out_.append(std::move(arms[k].test));
      out_.branch(arms[k].condition, std::move(arms[k].body), std::move(rest));
    });
  }
  JumpTarget end = out_.target();
  ir::Block chain = out_.capture([&] {
    for (Arm& arm : std::span(arms).first(flat)) {
      out_.append(std::move(arm.test));
      ir::append(arm.body, out_.capture([&] { out_.jump(end); }));
      out_.branch(arm.condition, std::move(arm.body));
    }
    out_.append(std::move(rest));
  });
  out_.enclose(end, std::move(chain));
}

/// For each label of a `switch`, when control enters there.
[[gnu::noinline]] std::vector<Expr> Lowering::caseConditions(const Stmt& stmt) {
  const Node& source = *stmt.exprs[0];
  Value subject = value(source);
  if (!integer(subject, source, "type-mismatch", "what a `switch` tests")) subject = {};
  if (subject) subject = {out_.freeze(as(subject, promoted(subject.type())))};

  std::vector<Expr> conditions;
  std::map<std::optional<std::int64_t>, SourceRange> seen;
  std::optional<std::size_t> fallback;
  Expr matched = context_.boolean(false);
  for (const Stmt* label : stmt.children[0]->children) {
    if (!isLabel(label)) continue;
    Expr& condition = conditions.emplace_back(context_.boolean(false));
    std::optional<std::int64_t> key;
    if (label->exprs.empty()) {
      fallback = conditions.size() - 1;
    } else {
      key = constantInteger(*label->exprs[0], "a case");
      if (!key) continue;
    }
    if (key && subject) {
      const Expr constant = context_.integer(*key, subject.type());
      key = constant.integer();
      condition = eq(subject.expr, constant);
      matched = out_.shallow(matched | condition);
    }
    if (const auto [first, isNew] = seen.emplace(key, label->range); !isNew) {
      reporter_.error("duplicate-case", label->range, "this `switch` already has this label")
          .note(first->second, "the first is here");
    }
  }
  if (fallback) conditions[*fallback] = ~matched;
  return conditions;
}

// The code after a label runs if control enters there, or at a label that falls through to it.
[[gnu::noinline]] void Lowering::switchStatement(Exits exits, const Stmt& stmt) {
  const std::vector<Expr> conditions = caseConditions(stmt);
  const auto level = budget_.enter(Nesting::Statements, stmt.range);
  const Scopes::Guard scope(scopes_);
  ir::Block hoisted;
  JumpTarget end = out_.target();
  exits.onBreak = &end;

  const std::vector<const Stmt*>& children = stmt.children[0]->children;
  auto condition = conditions.begin();
  Expr runs = context_.boolean(false);
  ir::Block cases = out_.capture([&] {
    for (auto next = children.begin(); next != children.end();) {
      for (; next != children.end() && isLabel(*next); ++next)
        runs = out_.shallow(runs | *condition++);
      bool fallsThrough = true;
      ir::Block block = out_.capture([&] {
        for (; next != children.end() && !isLabel(*next); ++next) {
          statement(exits, **next, &hoisted);
          fallsThrough = fallsThrough && mayFallThrough(**next);
        }
      });
      if (!fallsThrough) dropFinalJump(block, end);
      out_.branch(runs, std::move(block));
      if (!fallsThrough) runs = context_.boolean(false);
    }
  });
  out_.append(std::move(hoisted));
  out_.enclose(end, std::move(cases));
}

Expr Lowering::returnedValue(const Exits& exits, const Stmt& stmt) {
  const syntax::Func* func = exits.func;
  const bool needsValue = func != nullptr && func->result.text != "void";
  if (needsValue && !stmt.exprs.empty()) {
    return convertImplicitly(reporter_, value(*stmt.exprs[0]), exits.resultType,
                             stmt.exprs[0]->range);
  }
  if (needsValue) {
    reporter_.error("missing-return", stmt.range, "`{}` must return a value", func->name.text);
  } else if (!stmt.exprs.empty() && func != nullptr) {
    reporter_.error("misplaced-statement", stmt.range, "`{}` is `void`, and returns no value",
                    func->name.text);
  } else if (!stmt.exprs.empty()) {
    reporter_.error("misplaced-statement", stmt.range, "a kernel returns no value")
        .hint("write the value to an output; a bare `return` ends the item");
  }
  return {};
}

[[gnu::noinline]] void Lowering::jumpStatement(const Exits& exits, const Stmt& stmt) {
  if (stmt.kind == StmtKind::Return) {
    out_.assign(exits.result, returnedValue(exits, stmt));
    return out_.jump(*exits.onReturn);
  }
  if (stmt.kind == StmtKind::Case) {
    reporter_.error("misplaced-statement", stmt.range,
                    "this label is not directly inside a `switch`");
    return;
  }
  const bool isBreak = stmt.kind == StmtKind::Break;
  if (JumpTarget* target = isBreak ? exits.onBreak : exits.onContinue) return out_.jump(*target);
  Diagnostic& error = reporter_.error("misplaced-statement", stmt.range, "`{}` is outside any loop",
                                      isBreak ? "break" : "continue");
  if (exits.func == nullptr) error.hint("`return` ends the item");
}

}  // namespace ndk::sema
