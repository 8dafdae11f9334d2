#include "compiler/partition/capture_fallback.h"

#include <ranges>
#include <utility>

#include "compiler/partition/append_part.h"

namespace ndk::middle {
namespace {

int firstFreeVariable(const std::vector<rt::Step>& steps) {
  int free = kMaxRank;
  for (const rt::Step& step : steps)
    free = std::max({free, step.variable + rt::kResidentVariables, firstFreeVariable(step.body)});
  return free;
}

}  // namespace

void addCaptureFallback(Workspace& work, const NestLowering& lower,
                        std::vector<ir::Function>& functions) {
  if (!work.facts.contending.empty() ||
      std::ranges::count(work.remarks, Remark::Waits, &Remark::kind) == 0)
    return;
  Request request = work.request;
  request.symbolPrefix += "_captured";
  request.hostVariables = nullptr;
  Workspace whole(request);
  std::ranges::move(lower(whole), std::back_inserter(functions));
  work.assume.adopt(whole.assume);
  const auto first = static_cast<int>(work.temporaries.size());
  work.temporaries.insert(work.temporaries.end(), whole.temporaries.begin(),
                          whole.temporaries.end());
  std::vector<rt::Step> captured =
      appendPart(work.variant, std::move(whole.variant), [&](int own) { return first + own; });

  const int test = firstFreeVariable(work.variant.steps);
  const ir::Expr isCapturing = ir::hostVariable(work.context, test, false);
  const auto branch = [&](ir::Expr count, std::vector<rt::Step> body) {
    return rt::Step{.kind = rt::StepKind::Repeat,
                    .count = work.sizes.add(count),
                    .body = std::move(body),
                    .variable = test + 1};
  };
  work.variant.steps = {{.kind = rt::StepKind::TestCapture, .variable = test},
                        branch(isCapturing, std::move(captured)),
                        branch(1 - isCapturing, std::exchange(work.variant.steps, {}))};
  std::ranges::replace(work.remarks | std::views::transform(&Remark::kind), Remark::Waits,
                       Remark::WaitsUnlessCaptured);
}

}  // namespace ndk::middle
