#include "compiler/resident/steps.h"

#include "compiler/resident/step_sizes.h"

namespace ndk::middle {

using rt::StepKind;

void forEachStep(StepRun steps, const std::function<void(const rt::Step&)>& visit) {
  for (const rt::Step& step : steps) {
    visit(step);
    forEachStep(step.body, visit);
  }
}

bool hasStep(StepRun steps, StepKind kind) {
  return std::ranges::any_of(
      steps, [&](const rt::Step& step) { return step.kind == kind || hasStep(step.body, kind); });
}

std::set<int> variablesSizing(const Workspace& work, Memory memory) {
  std::set<int> variables;
  if (memory.first != rt::Word::Kind::Temporary) return variables;
  ir::ExprSet seen;
  forEachNode(work.temporaries[memory.second].second, seen, [&](ir::Expr node) {
    if (isHostVariable(node)) variables.insert(static_cast<int>(node.sizeLeaf().a));
  });
  return variables;
}

HostUses hostUsesOf(const Workspace& work, StepRun steps) {
  HostUses uses;
  const auto read = [&](rt::SizeId id) { addVariablesOf(work.variant.sizes, id, uses.read); };
  forEachStep(steps, [&](const rt::Step& step) {
    for (const rt::SizeId id : {step.when, step.count, step.grid[0], step.grid[1], step.grid[2]})
      read(id);
    for (const rt::Word& word : step.words) {
      if (word.kind == rt::Word::Kind::Size) read(word.index);
      uses.read.merge(variablesSizing(work, memoryOf(word)));
      if (isMemory(word)) uses.used.insert(memoryOf(word));
      if (step.kind == StepKind::Swap) uses.swapped.insert(memoryOf(word));
    }
    if (step.kind == StepKind::Set || step.kind == StepKind::Fetch) uses.set.insert(step.variable);
    if (step.kind == StepKind::Repeat) uses.counters.insert(step.variable);
    if (step.kind == StepKind::Exit && !uses.counters.contains(step.variable))
      uses.exits.insert(step.variable);
  });
  return uses;
}

bool hasOneBlock(const rt::Sizes& sizes, const rt::Step& launch) {
  return std::ranges::all_of(launch.grid, [&](rt::SizeId dim) {
    return dim == rt::kNoSize || sizes[dim] == rt::SizeNode{rt::SizeOp::Constant, 1};
  });
}

}  // namespace ndk::middle
