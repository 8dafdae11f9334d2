#include "compiler/ir/cost.h"

#include <algorithm>

#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

struct Price {
  Cost cost = Cost::Plain;
  int onCpu = 1;
  int onGpu = 1;
};

Price priceOfMath(MathFunction function) {
  if (function <= MathFunction::Rint) return {Cost::Exact};
  if (function <= MathFunction::Rsqrt) return {Cost::Iterated, kCpuCallInstructions};
  const bool isGpuInstruction = function >= MathFunction::Fma;
  return {Cost::Library, kCpuCallInstructions, isGpuInstruction ? 1 : kGpuCallInstructions};
}

/// A GPU has no instruction that divides.
Price priceOf(Expr node) {
  switch (node.op()) {
    case Op::Math: return priceOfMath(node.function());
    case Op::Div:
      if (isFloat(node.type()))
        return {Cost::Iterated, kCpuCallInstructions / 2, kGpuCallInstructions};
      return {Cost::Exact, 1, kGpuCallInstructions};
    case Op::Rem:
    case Op::FloorDiv:
    case Op::Mod:
    case Op::Remap: return {.onGpu = kGpuCallInstructions};
    default: return {};
  }
}

}  // namespace

Cost costOf(Expr expr) {
  Cost most = Cost::Plain;
  ExprSet seen;
  forEachNode(expr, seen, [&](Expr node) { most = std::max(most, priceOf(node).cost); });
  return most;
}

int cpuInstructionsOf(Expr node) { return priceOf(node).onCpu; }
int gpuInstructionsOf(Expr node) { return priceOf(node).onGpu; }

}  // namespace ndk::ir
