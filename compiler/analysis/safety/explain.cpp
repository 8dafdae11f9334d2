#include "compiler/analysis/safety/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/ir/printer.h"
#include "compiler/ir/traverse.h"

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Stmt;

/// A longer condition would explain nothing.
constexpr std::size_t kMaxConditionLength = 100;

const char* nameOfMode(ir::Boundary mode) {
  constexpr const char* kNames[] = {"", "constant", "nearest", "wrap", "reflect", "mirror"};
  return kNames[static_cast<int>(mode)];
}

/// Moves a `!` inwards until the comparisons absorb it, and drops a division of 0.
Expr plainer(Expr expr) {
  constexpr ir::Op kDivisions[] = {ir::Op::Div, ir::Op::Rem, ir::Op::FloorDiv, ir::Op::Mod};
  if (std::ranges::count(kDivisions, expr.op()) > 0 && expr[0].is(0)) return expr[0];
  if (expr.op() != ir::Op::Not || expr.type() != DType::Bool || expr.depth() > 12) return expr;
  const Expr inner = expr[0];
  if (inner.op() != ir::Op::And && inner.op() != ir::Op::Or) return expr;
  const Expr a = plainer(~inner[0]), b = plainer(~inner[1]);
  return inner.op() == ir::Op::And ? a | b : a & b;
}

class Explainer {
 public:
  Explainer(const ir::Kernel& kernel, const Facts& facts, const SourceFile& file)
      : kernel_(kernel), facts_(facts), file_(file) {}

  std::vector<Explanation> run() {
    for (std::size_t i = 0; i < kernel_.arrays.size(); ++i) explainFill(i);
    for (std::size_t i = 0; i < kernel_.axes.size(); ++i)
      explainAxis(facts_.axes[i], kernel_.axes[i].index, kernel_.axes[i].range);
    ir::forEachStmt(kernel_.body, [&](const Stmt& stmt) {
      if (kernel_.nestOf(stmt) != 0 && !kernel_[stmt.site].isImplied)
        explainAxis(*facts_[stmt.site].axis, stmt.results[0], kernel_[stmt.site].range);
      if (!stmt.isAccess()) return;
      explainBounds(stmt);
      if (stmt.kind == ir::StmtKind::Accumulate) explainAccumulation(stmt);
    });
    for (const SourceRange range : kernel_.literalWork) {
      add(range,
          "a value here is computed in float64 at run time, because it is made of float literals "
          "and integers only; write a literal as `2.0f` if float32 is enough");
    }
    std::vector<Explanation> inOrder;
    for (auto& line : lines_) inOrder.push_back(std::move(line.second));
    return inOrder;
  }

 private:
  void add(SourceRange range, std::string text) {
    if (!said_.emplace(range.begin, text).second) return;
    lines_.emplace(range.begin, Explanation{range, std::move(text)});
  }

  std::string conditionText(Expr condition) const {
    const std::string text = ir::print(kernel_, ir::Rewriter(plainer)(condition));
    return text.size() <= kMaxConditionLength ? fmt::format("`{}`", text) : "the sizes allow";
  }

  void explainFill(std::size_t number) {
    const ir::Array& array = kernel_.arrays[number];
    if (!array.isOutput || array.isInPlace) return;
    const bool isFilled = array.initial || array.copyOf != ir::ArrayId::None;
    const Expr overwritten = facts_.overwritten[number];
    if (!overwritten) {
      return add(
          array.declaration,
          fmt::format("`{}` {}: the items may read an element before storing it, or leave one out",
                      array.name,
                      isFilled ? "starts from its initial value" : "is zeroed if it is allocated"));
    }
    const std::string when = overwritten.is(1) ? "" : " when " + conditionText(overwritten);
    add(array.declaration, fmt::format("`{}` needs no {}{}: the items store every element",
                                       array.name, isFilled ? "fill" : "zeroing", when));
  }

  void explainAxis(const AxisFacts& axis, Expr index, SourceRange range) {
    const char* role = !axis.isSerial()                    ? "parallel"
                       : axis.role == AxisRole::ThreadLoop ? "serial, as a loop in each thread"
                                                           : "serial, with a launch for each step";
    add(range, fmt::format("axis `{}` is {}: {}", index.name(), role, axis.reason));
  }

  std::string settlementText(const Stmt& stmt, std::size_t dim) const {
    const IndexFacts& index = facts_[stmt.site].indices[dim];
    switch (index.settlement) {
      case Settlement::Proved: return "is proved in range";
      case Settlement::AtLaunch: return "is checked once, before launch";
      case Settlement::Remapped:
        return fmt::format("may leave the array, and then follows `@{}`",
                           nameOfMode(kernel_.modesOf(stmt)[dim]));
      case Settlement::Unchecked:
        return fmt::format("is not checked, because of `@unchecked`, though {}", index.reason);
      case Settlement::InKernel: break;
    }
    const std::string remedy =
        index.safeWhen ? "the check is dropped when " + conditionText(index.safeWhen)
                       : "an `if` or a `clamp` that keeps it in range would remove the check";
    return fmt::format("is checked in the kernel, because {}; {}", index.reason, remedy);
  }

  void explainBounds(const Stmt& stmt) {
    const SourceRange range = kernel_[stmt.site].range;
    std::vector<std::string> texts;
    for (std::size_t dim = 0; dim < stmt.indices.size(); ++dim) {
      texts.push_back(settlementText(stmt, dim));
    }
    if (texts.empty()) return;
    if (std::ranges::count(texts, texts[0]) == std::ssize(texts)) {
      add(range, fmt::format("`{}` {}", file_.textOf(range), texts[0]));
    } else {
      for (std::size_t dim = 0; dim < texts.size(); ++dim) {
        add(range, fmt::format("`{}`, dim {}, {}", file_.textOf(range), dim, texts[dim]));
      }
    }
    for (const LaunchCheck& check : facts_.launchChecks) {
      if (check.site != stmt.site) continue;
      add(range, fmt::format("`{}` lets a call start only when {}", file_.textOf(range),
                             conditionText(check.holds)));
    }
  }

  void explainAccumulation(const Stmt& stmt) {
    std::string text = "no other thread touches, so it is a plain update";
    if (facts_[stmt.site].isShared()) {
      const auto& narrower = facts_.withoutOverflow;
      text = narrower && !(*narrower)[stmt.site].isShared()
                 ? fmt::format("{}, when {}", text, conditionText(facts_.noOverflow))
                 : "several threads share, so their values are combined";
    }
    const SourceRange range = kernel_[stmt.site].range;
    add(range, fmt::format("`{}` is an accumulation that {}", file_.textOf(range), text));
  }

  const ir::Kernel& kernel_;
  const Facts& facts_;
  const SourceFile& file_;
  std::multimap<std::uint32_t, Explanation> lines_;
  std::set<std::pair<std::uint32_t, std::string>> said_;
};

}  // namespace

std::vector<Explanation> explain(const ir::Kernel& kernel, const Facts& facts,
                                 const SourceFile& file) {
  return Explainer(kernel, facts, file).run();
}

}  // namespace ndk::safety
