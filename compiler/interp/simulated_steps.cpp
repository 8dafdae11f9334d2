#include <cstring>

#include "compiler/interp/effects.h"
#include "compiler/interp/interp.h"
#include "compiler/interp/simulator.h"
#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

using rt::SizeId;
using rt::SizeOp;
using WordKind = rt::Word::Kind;

SizeId push(rt::Sizes& sizes, SizeOp op, std::int64_t a, std::int32_t b = 0) {
  sizes.push_back({op, a, b});
  return static_cast<SizeId>(sizes.size()) - 1;
}

/// The bytes that a parameter spans, counted from its first element. An empty one spans none.
std::pair<SizeId, SizeId> spanOf(const ir::Array& array, int parameter, rt::Sizes& sizes) {
  const SizeId zero = push(sizes, SizeOp::Constant, 0);
  const SizeId one = push(sizes, SizeOp::Constant, 1);
  SizeId low = zero;
  SizeId high = one;
  SizeId scale = push(sizes, SizeOp::Constant, sizeOf(array.type));
  for (int d = 0; d < std::ssize(array.shape); ++d) {
    const SizeId extent = push(sizes, SizeOp::Extent, parameter, d);
    const SizeId last = push(sizes, SizeOp::Sub, extent, one);
    const SizeId reach = push(sizes, SizeOp::Mul, last, push(sizes, SizeOp::Stride, parameter, d));
    low = push(sizes, SizeOp::Add, low, push(sizes, SizeOp::Min, reach, zero));
    high = push(sizes, SizeOp::Add, high, push(sizes, SizeOp::Max, reach, zero));
    scale = push(sizes, SizeOp::Mul, scale, push(sizes, SizeOp::Min, extent, one));
  }
  return {push(sizes, SizeOp::Mul, low, scale), push(sizes, SizeOp::Mul, high, scale)};
}

/// Appends the words that `simulate` takes beyond a function's own.
void addSpans(rt::Step& step, std::span<const ir::Function> functions, rt::Variant& variant) {
  for (rt::Step& inner : step.body) addSpans(inner, functions, variant);
  if (step.kind != rt::StepKind::Launch && step.kind != rt::StepKind::Resident) return;
  const ir::Function& function = functions[static_cast<std::size_t>(step.function)];
  invariant(step.words.size() == function.arguments.size() && step.threads == function.threads,
            "a launch does not match its function");
  for (std::size_t i = 0; i < function.arguments.size(); ++i) {
    const rt::Word word = step.words[i];
    const ir::Argument& argument = function.arguments[i];
    if (argument.kind != WordKind::Array && argument.kind != WordKind::Temporary) continue;
    const auto [low, high] = word.kind == WordKind::Array
                                 ? spanOf(function[argument.array], word.index, variant.sizes)
                                 : std::pair(push(variant.sizes, SizeOp::Constant, 0),
                                             variant.temporaries.at(word.index));
    step.words.push_back({WordKind::Size, low});
    step.words.push_back({WordKind::Size, high});
  }
}

/// Starts the call by setting every bit of the temporaries, which in each float type is a NaN.
void poisonTemporaries(rt::Variant& variant) {
  const int count = static_cast<int>(variant.temporaries.size());
  rt::Step step = {.function = static_cast<int>(variant.entries.size())};
  for (int i = 0; i < count; ++i) {
    step.words.push_back({WordKind::Temporary, i});
    step.words.push_back({WordKind::Size, variant.temporaries[i]});
  }
  variant.steps.insert(variant.steps.begin(), std::move(step));
  variant.functions.emplace_back("poison_temporaries");
  variant.entries.emplace_back([count](const std::uint64_t* words, const std::int64_t*,
                                       std::int64_t, std::int64_t, const rt::StopFlag&) {
    for (int i = 0; i < count; ++i, words += 2) {
      if (words[0] != 0) std::memset(addressIn<void>(words[0]), 0xff, words[1]);
    }
  });
}

}  // namespace

void attachSimulator(std::span<const ir::Function> functions, rt::Variant& variant,
                     SimulatorOptions options) {
  variant.entries.clear();
  for (const ir::Function& function : functions)
    variant.entries.push_back(simulate(function, options));
  for (rt::Step& step : variant.steps) addSpans(step, functions, variant);
  if (!variant.temporaries.empty()) poisonTemporaries(variant);
}

}  // namespace ndk::interp
