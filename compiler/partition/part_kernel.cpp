#include "compiler/partition/part_kernel.h"

#include <limits>
#include <ranges>

#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/parts.h"

namespace ndk::middle {

using namespace ir;

constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();

PartKernel::PartKernel(Workspace& whole, const Partition& partition)
    : kernel(partition.kernel), facts(whole.facts), whole_(whole) {
  kernel.attributes.block.clear();
  facts.launchChecks.clear();
}

void PartKernel::assign(const Stmt& part, const Fills& fills) {
  kernel.axes.clear();
  facts.axes.clear();
  facts.serialOrder.clear();
  kernel.body.assign(part.body.begin(), part.body.end() - (isNestPart(part) ? 1 : 0));
  if (isNestPart(part)) takeNest(part.body.back());
  describeArrays(fills);
}

void PartKernel::takeNest(const Stmt& nest) {
  const std::vector<const Stmt*> loops = launchAxesOf(whole_, kernel, nest);
  Block item;
  bool isFixed = true;
  for (const Stmt* loop : loops) {
    facts.axes.push_back(*facts[loop->site].axis);
    if (facts.axes.back().isSerial())
      facts.serialOrder.push_back(static_cast<int>(kernel.axes.size()));
    const Site& site = kernel[loop->site];
    kernel.axes.push_back({loop->results[0],
                           loop->operands[0],
                           loop->operands[1],
                           loop->operands[2],
                           {},
                           site.isImplied ? SourceRange() : site.range});
    isFixed &= std::ranges::all_of(loop->operands, isSizeExpr);
    item.insert(item.end(), loop->body.begin(), loop->body.end() - (loop == loops.back() ? 0 : 1));
  }
  if (const auto found = facts.contending.find(kernel.nestOf(nest));
      found != facts.contending.end()) {
    for (const SiteId site : found->second) facts[site].contends = true;
  }
  if (isFixed) return append(kernel.body, std::move(item));
  whole_.remark({Remark::StridedNest, nest.site});
  strideOverAxes(std::move(item));
}

void PartKernel::strideOverAxes(Block item) {
  const Expr first = whole_.newIndex("first"), number = whole_.newIndex("item");
  Expr total = whole_.integer(1), rest = number;
  Block code;
  for (const Axis& axis : kernel.axes | std::views::reverse) {
    const Expr count = define(kernel.body, "count", countOf(axis.begin, axis.end, axis.step));
    const Expr position = &axis == kernel.axes.data() ? rest : rest % count;
    code.push_back(makeLet(axis.index, axis.begin + position * axis.step));
    rest = rest / count;
    // Saturating keeps the first axis in its range. A nest that large would never end anyway.
    total = select(lt(kLargest / max(count, 1), total), whole_.integer(kLargest), total * count);
  }
  const Expr items = stridingItems(whole_, kernel, item);
  append(code, std::move(item));
  kernel.body.push_back(makeFor(number, first, total, items, std::move(code)));
  kernel.axes = {{first, whole_.integer(0), items, whole_.integer(1)}};
  facts.axes.assign(1, {});
}

void PartKernel::describeArrays(const Fills& fills) {
  const std::set<ArrayId> written = arraysWritten(kernel.body);
  facts.overwritten.assign(kernel.arrays.size(), {});
  for (std::size_t k = 0; k < kernel.arrays.size(); ++k) {
    Array& array = kernel.arrays[k];
    if (array.space == Space::Local) facts.overwritten[k] = whole_.facts.overwritten[k];
    if (array.space != Space::Parameter && array.space != Space::Temporary) continue;
    const auto found = fills.find(static_cast<ArrayId>(k));
    const Fill fill = found != fills.end() ? found->second : Fill();
    array.isOutput = found != fills.end() || written.contains(static_cast<ArrayId>(k));
    array.isInPlace = false;
    array.isReadOnly = array.space == Space::Temporary && !array.isOutput;
    array.initial = fill.value;
    array.copyOf = fill.copyOf;
    facts.overwritten[k] = fill.overwritten;
  }
}

}  // namespace ndk::middle
