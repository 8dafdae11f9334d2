#include "compiler/analysis/safety/analyse.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/analysis/safety/bounds.h"
#include "compiler/analysis/safety/coverage.h"
#include "compiler/analysis/safety/nests.h"
#include "compiler/analysis/safety/overflow_meetings.h"
#include "compiler/analysis/safety/size_checks.h"
#include "compiler/ir/queries.h"

namespace ndk::safety {
namespace {

using ir::Combine;
using ir::StmtKind;

/// What an accumulation usually starts from, as a user would write it.
std::string identityText(Combine combine, DType type) {
  const bool isLeast = combine == Combine::Min || combine == Combine::Fmin;
  if (isLeast || combine == Combine::Max || combine == Combine::Fmax) {
    if (isFloat(type)) return isLeast ? "inf" : "-inf";
    return fmt::format("{}", isLeast ? maxOf(type) : minOf(type));
  }
  if (combine == Combine::And) return type == DType::Bool ? "true" : "~0";
  return combine == Combine::Mul ? "1" : "0";
}

void findCoverage(Model& model, Facts& facts, Diagnostics& diagnostics) {
  const ir::Kernel& kernel = model.kernel();
  Coverage coverage(model, facts);
  facts.overwritten.resize(kernel.arrays.size());
  for (std::size_t i = 0; i < kernel.arrays.size(); ++i) {
    if (!kernel.arrays[i].isOutput || kernel.arrays[i].isInPlace) continue;
    facts.overwritten[i] = coverage.overwrites(static_cast<ir::ArrayId>(i));
  }
  for (const auto& [id, allocation] : model.accesses().allocations) {
    // Zeroing an item's few elements costs less than finding out whether that is needed.
    const bool mayBeLarge = !facts.contending.empty() || !fitsOnStack(kernel[id]);
    if (mayBeLarge && allocation.stmt->isZeroed)
      facts.overwritten[static_cast<std::size_t>(id)] = coverage.isStoredBeforeReads(id);
  }
  std::set<ir::ArrayId> warned;
  for (const Access& access : model.accesses().all) {
    const ir::Array& array = kernel[access.array()];
    const bool hasValue = array.isInPlace || array.initial || array.copyOf != ir::ArrayId::None;
    if (!access.isAccumulation() || !array.isOutput || hasValue) continue;
    if (warned.contains(access.array()) || kernel[access.stmt->site].callee >= 0 ||
        coverage.isStoredBefore(access))
      continue;
    warned.insert(access.array());
    diagnostics
        .warning("no-initial-value", kernel[access.stmt->site].range,
                 fmt::format("this accumulates into `{}`, which has no initial value", array.name))
        .note(array.declaration, "it starts as zeros, or as whatever the caller passes")
        .hint(fmt::format("give it one, as in `{} = {}`, or list it as an input too to update it "
                          "in place",
                          array.name, identityText(access.stmt->combine, array.type)));
  }
}

Combine logicalCombine(Combine combine) {
  if (combine == Combine::Add || combine == Combine::Max) return Combine::Or;
  return combine == Combine::Mul || combine == Combine::Min ? Combine::And : combine;
}

/// Where items contend, updates must commute, so each is made in the type of the element.
void convertAccumulation(const ir::Kernel& kernel, ir::Stmt& stmt, bool contends,
                         Diagnostics& diagnostics) {
  const ir::Array& array = kernel[stmt.array];
  const DType from = stmt.operands[0].type();
  if ((!contends && stmt.kind == StmtKind::Accumulate) || stmt.combine == Combine::User) return;
  if (isInteger(array.type) && (isFloat(from) || isComplex(from))) {
    diagnostics
        .error("float-into-integer", kernel[stmt.site].range,
               fmt::format("several items accumulate a `{}` into `{}`, which holds `{}`",
                           nameOf(from), array.name, nameOf(array.type)))
        .note(array.declaration, fmt::format("`{}` is declared here", array.name))
        .hint(fmt::format("give `{}` a float type, or convert each value with `{}(...)`",
                          array.name, nameOf(array.type)));
  }
  stmt.kind = StmtKind::Accumulate;
  stmt.operands[0] = ir::convert(stmt.operands[0], computeTypeOf(array.type));
  if (array.type == DType::Bool) stmt.combine = logicalCombine(stmt.combine);
}

/// Items share such an update by taking turns along the axes that its index leaves out.
void checkUserUpdates(const ir::Kernel& kernel, const Facts& facts, Diagnostics& diagnostics) {
  ir::ExprSet data = declaredIn(kernel.body);
  std::set<std::uint32_t> reported;
  ir::forEachStmt(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == StmtKind::For) data.erase(stmt.results[0]);
    if (stmt.combine != Combine::User || !mentionsAny(stmt.indices, data)) return;
    const SourceRange range = kernel[stmt.site].range;
    if (!facts[stmt.site].isShared() || !reported.insert(range.begin).second) return;
    diagnostics
        .error("invalid-reduction", range,
               fmt::format("several items update `{}` with `{}`, at an index that comes from data",
                           kernel[stmt.array].name,
                           kernel.operators[static_cast<std::size_t>(stmt.userOperator)].name))
        .hint("give each element an item that loops over its values, or mark the axis `serial`");
  });
}

void markRunningTotalsIn(const ir::Kernel& kernel, const ir::Block& repeated, Facts& facts) {
  std::set<ir::ArrayId> otherwiseUsed;
  ir::forEachStmt(repeated, [&](const ir::Stmt& stmt) {
    if (stmt.kind != StmtKind::Accumulate || stmt.combine == Combine::User)
      otherwiseUsed.insert(stmt.array);
  });
  ir::forEachStmt(repeated, [&](const ir::Stmt& stmt) {
    if (stmt.kind == StmtKind::Accumulate && !otherwiseUsed.contains(stmt.array) &&
        !kernel.attributesAt(stmt.site).strict)
      facts[stmt.site].isRunningTotal = true;
  });
}

void markRunningTotals(const ir::Kernel& kernel, Facts& facts) {
  if (!facts.serialOrder.empty()) markRunningTotalsIn(kernel, kernel.body, facts);
  ir::forEachStmt(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.kind == StmtKind::Accumulate)
      facts[stmt.site].isRunningTotal |= facts[stmt.site].contendsInNest;
    if (!stmt.isLoop()) return;
    if (kernel.nestOf(stmt) == 0 || facts[stmt.site].axis->isSerial())
      markRunningTotalsIn(kernel, stmt.body, facts);
  });
}

/// The axes that `...` stands for count as one, as none, or each by itself.
void checkBlockRank(const ir::Kernel& kernel, const Facts& facts, Diagnostics& diagnostics) {
  const std::size_t given = kernel.attributes.block.size();
  std::size_t written = 0, leading = 0;
  for (std::size_t i = 0; i < kernel.axes.size(); ++i) {
    if (facts.axes[i].role != AxisRole::Parallel) continue;
    const ir::Expr end = kernel.axes[i].end;
    ++(end.op() == ir::Op::Size && end.sizeLeaf().op == rt::SizeOp::Leading ? leading : written);
  }
  if (given == 0 || given == written || given == written + leading) return;
  if (given == written + 1 && (leading > 0 || kernel.axes.empty())) return;
  Diagnostic& error =
      diagnostics.error("block-rank", kernel.attributes.blockRange,
                        fmt::format("`@block` has {} {}, but the kernel has {} parallel {}", given,
                                    given == 1 ? "number" : "numbers", written + leading,
                                    written + leading == 1 ? "axis" : "axes"));
  for (const int axis : facts.serialOrder) {
    error.note(
        kernel.axes[axis].range,
        fmt::format("`{}` is serial: {}", kernel.axes[axis].index.name(), facts.axes[axis].reason));
  }
  error.hint("give one number for each parallel axis");
}

}  // namespace

Facts analyse(ir::Kernel& kernel, const SourceFile& file, Diagnostics& diagnostics) {
  Models models(kernel);
  // Races come first, since running out of budget costs bounds only speed.
  Facts facts = assignAllAxes(models, file, diagnostics);
  const std::set<ir::SiteId> hoisted = hoistSizeChecks(models.strict, facts);
  settleBounds(models.strict, models.lenient, file, facts, diagnostics);
  findCoverage(models.lenient, facts, diagnostics);
  const OverflowMeetings meetings = findOverflowMeetings(models, facts, file);
  checkBlockRank(kernel, facts, diagnostics);
  checkUserUpdates(kernel, facts, diagnostics);
  ir::forEachStmt(kernel.body, [&](ir::Stmt& stmt) {
    if (!Access{&stmt}.isAccumulation()) return;
    convertAccumulation(kernel, stmt, facts[stmt.site].isShared(), diagnostics);
  });
  if (!facts.contending.empty()) putSerialAxesFirst(kernel, facts);
  if (!hoisted.empty()) {
    expandStmts(kernel.body, [&](ir::Stmt stmt, ir::Block& out) {
      if (!hoisted.contains(stmt.site)) out.push_back(std::move(stmt));
    });
  }
  if (!meetings.sites.empty()) {
    Facts narrower = withoutContention(facts, meetings.sites);
    markRunningTotals(kernel, narrower);
    facts.withoutOverflow = std::make_shared<const Facts>(std::move(narrower));
    facts.noOverflow = meetings.ruledOutBy;
  }
  markRunningTotals(kernel, facts);
  return facts;
}

}  // namespace ndk::safety
