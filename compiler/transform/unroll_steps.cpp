#include "compiler/transform/unroll_steps.h"

#include "compiler/plan/unrolling.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

void unroll(Workspace& work, Region& region) {
  Region out;
  for (auto& part : region) {
    auto* repeat = std::get_if<Repeat>(&part);
    if (repeat != nullptr) unroll(work, repeat->body);
    if (repeat == nullptr || !hasDistinctSteps(*repeat)) {
      out.push_back(std::move(part));
      continue;
    }
    const auto [index, extent] = repeat->steps;
    work.remark({.kind = Remark::UnrolledSteps, .subject = index.name()});
    std::erase_if(work.steps, [&](const Dimension& steps) { return steps.index == index; });
    for (std::int64_t step = 0; step < *extent.integer(); ++step) {
      Region copy = repeat->body;
      for (Stage* stage : stagesOf(copy)) {
        stage->body = freshCopy(work.context, stage->body, {{index, work.integer(step)}});
        simplify(work, stage->body);
      }
      std::ranges::move(copy, std::back_inserter(out));
    }
  }
  region = std::move(out);
}

}  // namespace

void unrollSteps(Workspace& work, Program& program) { unroll(work, program.body); }

}  // namespace ndk::middle
