#include "compiler/partition/host_state.h"

#include "compiler/analysis/trip_counts.h"
#include "compiler/transform/hide_overflows.h"
#include "compiler/variant/host_variables.h"

namespace ndk::middle {

using namespace ir;

rt::Step HostState::repeat(Expr count) {
  return {.kind = rt::StepKind::Repeat, .count = work_.sizes.add(count), .variable = next_++};
}

rt::Step HostState::repeatFor(const Stmt& loop, Steps& out) {
  std::vector<Expr> bounds;
  for (const Expr bound : loop.operands)
    bounds.push_back(bound.isMutable() ? keep(sizeOf(bound), out)
                                       : exactly(substitute(bound, values_), out));
  const Expr count = countOf(bounds[0], bounds[1], bounds[2]);
  rt::Step step = repeat(count);
  const Expr counter = hostVariable(work_.context, step.variable, false);
  const Expr most = rangeOverLaunches(ranges_, count).most;
  ranges_[counter] = {work_.integer(0), most ? max(most - 1, 0) : most};
  values_[loop.results[0]] = bounds[0] + counter * bounds[2];
  return step;
}

int HostState::numberOf(Expr variable) {
  const auto [entry, isNew] = numbers_.try_emplace(variable, next_);
  if (isNew)
    values_[variable] = convert(hostVariable(work_.context, next_++, true), variable.type());
  return entry->second;
}

rt::Step HostState::set(Expr variable, Expr expr) {
  const rt::SizeId value = work_.sizes.add(sizeOf(expr));
  return {.kind = rt::StepKind::Set, .count = value, .variable = numberOf(variable)};
}

Expr HostState::exactly(Expr bound, Steps& out) {
  constexpr auto kLimit = static_cast<std::int64_t>(safety::kMaxSize);
  const Expr size = host_.asInKernel(bound);
  const auto mayDiffer = [&](Expr node) {
    return host_.asInKernel(node) != node && !work_.assume.require(agreesOnHost(node));
  };
  const bool fits =
      size == bound ||
      (work_.assume.require(le(-kLimit, bound) & le(bound, kLimit)) && !anyNode(bound, mayDiffer));
  return fits ? bound : keep(size, out);
}

Expr HostState::keep(Expr size, Steps& out) {
  out.push_back({.kind = rt::StepKind::Set, .count = work_.sizes.add(size), .variable = next_});
  return hostVariable(work_.context, next_++, true);
}

}  // namespace ndk::middle
