#include "compiler/sema/emitter.h"

#include <algorithm>

#include "compiler/ir/traverse.h"

namespace ndk::sema {

void Emitter::emit(ir::Stmt&& stmt) {
  ++statementCount_;
  block_->push_back(std::move(stmt));
}

void Emitter::append(ir::Block&& block) { ir::append(*block_, std::move(block)); }

ir::SiteId Emitter::site(SourceRange range, std::string message) {
  kernel_.sites.push_back({.range = range, .message = std::move(message), .callee = callee});
  return static_cast<ir::SiteId>(kernel_.sites.size() - 1);
}

ir::ArrayId Emitter::addArray(ir::Array array) {
  kernel_.arrays.push_back(std::move(array));
  return static_cast<ir::ArrayId>(kernel_.arrays.size() - 1);
}

Expr Emitter::let(std::string_view name, Expr value) {
  const Expr variable = kernel_.context->variable(std::string(name), value.type());
  emit(ir::makeLet(variable, value));
  return variable;
}

Expr Emitter::variable(std::string_view name, Expr initial) {
  const Expr variable = kernel_.context->mutableVariable(std::string(name), initial.type());
  emit(ir::makeLet(variable, initial));
  return variable;
}

void Emitter::assign(Expr variable, Expr value) {
  if (!variable || !value) return;
  lastAssignment_[variable] = ++assignments_;
  emit(ir::makeAssign(variable, value));
}

void Emitter::branch(Expr condition, ir::Block&& then, ir::Block&& otherwise) {
  if (!condition || (then.empty() && otherwise.empty())) return;
  if (condition.integer()) return append(std::move(condition.is(0) ? otherwise : then));
  emit(ir::makeIf(condition, std::move(then), std::move(otherwise)));
}

std::optional<ir::SiteId> Emitter::check(Expr condition, SourceRange range, std::string message) {
  if (!condition || condition.is(1)) return std::nullopt;
  const ir::SiteId id = site(range, std::move(message));
  emit(ir::makeAssert(condition, id));
  return id;
}

void Emitter::checkSizes(Expr condition, SourceRange range, std::string message) {
  if (check(condition, range, std::move(message))) kernel_.sites.back().isAboutSizes = true;
}

void Emitter::jump(JumpTarget& target) {
  target.isUsed = true;
  emit(ir::makeExit(target.label));
}

void Emitter::enclose(const JumpTarget& target, ir::Block&& body) {
  if (!target.isUsed) return append(std::move(body));
  emit(ir::makeScope(target.label, std::move(body)));
}

Expr Emitter::freeze(Expr expr, std::string_view name) {
  return expr && expr.isMutable() ? let(name, expr) : expr;
}

Expr Emitter::valueAt(const Point& point, Expr expr) {
  if (!expr || !expr.isMutable() || point.assignments == assignments_) return expr;
  const bool hasChanged = ir::anyNode(expr, [&](Expr node) {
    const auto found = lastAssignment_.find(node);
    return found != lastAssignment_.end() && found->second > point.assignments;
  });
  if (!hasChanged) return expr;
  const Expr earlier = let("t", expr);
  std::rotate(block_->begin() + static_cast<std::ptrdiff_t>(point.position), block_->end() - 1,
              block_->end());
  return earlier;
}

Value Emitter::valueAt(const Point& point, Value value) {
  return value.mapped([&](Expr part) { return valueAt(point, part); });
}

Expr Emitter::shallow(Expr expr) {
  constexpr int kDeepest = 100;
  return expr && expr.depth() > kDeepest ? let("t", expr) : expr;
}

bool isPure(const ir::Block& block) {
  return std::ranges::all_of(block,
                             [](const auto& stmt) { return stmt.kind == ir::StmtKind::Let; });
}

}  // namespace ndk::sema
