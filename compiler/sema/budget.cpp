#include "compiler/sema/budget.h"

#include "compiler/support/limits.h"

namespace ndk::sema {
namespace {

struct Limit {
  int depth;
  std::string_view what;
};

/// In the order of `Nesting`.
constexpr Limit kLimits[] = {{kMaxExpressionDepth + 2 * kMaxNesting, "the depth of an expression"},
                             {2 * kMaxNesting, "the nesting of brackets"},
                             {kMaxNesting, "the nesting of statements"},
                             {kMaxNesting, "the nesting of calls"}};

}  // namespace

Budget::Budget(Reporter& reporter, ir::Context& exprs, const Emitter& out)
    : reporter_(reporter),
      out_(out),
      // Nodes are numbered in order, so a fresh one tells how many came before.
      firstNode_(exprs.variable("first", Type::Bool).id()),
      lastNode_(firstNode_) {}

Budget::Level Budget::enter(Nesting nesting, SourceRange range) {
  const auto k = static_cast<std::size_t>(nesting);
  if (depths_[k] >= kLimits[k].depth) {
    reporter_.pastLimit(range, "with funcs inlined, {} is past the limit of {}", kLimits[k].what,
                        kLimits[k].depth);
  }
  return Level(depths_[k]);
}

void Budget::countWork(SourceRange range) {
  // Code that folds away makes no node, but inlining it must still end.
  constexpr std::size_t kMaxInlinedNodes = 4 * kMaxIrNodes;
  if (depth(Nesting::Calls) > 0) ++inlinedNodes_;
  const std::size_t nodes = out_.statementCount() + (lastNode_ - firstNode_);
  if (nodes > kMaxIrNodes || inlinedNodes_ > kMaxInlinedNodes) {
    reporter_.pastLimit(range,
                        "with funcs inlined, the kernel is past the limit of 1,000,000 IR nodes");
  }
}

}  // namespace ndk::sema
