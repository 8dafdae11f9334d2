#include "compiler/driver/instance.h"

#include <fmt/format.h>

#include <algorithm>

#include "ndk/error.h"
#include "runtime/support/number.h"

namespace ndk::driver {
namespace {

using rt::SizeOp;

/// Every mix of values and indices for the first few generics, then each type for all of them.
std::vector<std::vector<DType>> plausibleTypes(std::size_t count) {
  constexpr std::size_t kMostMixed = 4;
  std::vector<std::vector<DType>> choices;
  for (unsigned integers = 0; integers < 1U << std::min(count, kMostMixed); ++integers) {
    auto& types = choices.emplace_back(count, DType::Float32);
    for (std::size_t i = 0; i < std::min(count, kMostMixed); ++i) {
      if (integers >> i & 1) types[i] = DType::Int32;
    }
  }
  for (int type = 0; type <= static_cast<int>(DType::Complex128); ++type) {
    const std::vector<DType> types(count, static_cast<DType>(type));
    if (std::ranges::find(choices, types) == choices.end()) choices.push_back(types);
  }
  return choices;
}

}  // namespace

bool isConcrete(const sema::KernelInfo& kernel) {
  return kernel.signature.generics.empty() && kernel.statics.empty() && !kernel.signature.leading;
}

sema::Instance instanceFor(const sema::KernelInfo& kernel, const rt::CallFacts& call) {
  sema::Instance instance;
  for (std::int64_t i = 0; i < std::ssize(kernel.signature.generics); ++i) {
    instance.generics.push_back(static_cast<DType>(call.fact({SizeOp::Generic, i})));
  }
  for (const auto& [name, leaf] : kernel.statics) {
    const Wide value = call.fact(leaf);
    if (value > maxOf(DType::Int64)) {
      throw ArgumentError(fmt::format("`{}` is @static, so it must fit int64, but it is {}", name,
                                      rt::toString(value)));
    }
    instance.statics.push_back(static_cast<std::int64_t>(value));
  }
  if (kernel.signature.leading) {
    instance.leadingRank = static_cast<int>(call.fact({SizeOp::LeadingRank}));
  }
  return instance;
}

std::vector<ir::Expr> guardsFor(const sema::KernelInfo& kernel, const sema::Instance& instance,
                                ir::Context& context) {
  std::vector<ir::Expr> guards;
  for (int i = 0; i < std::ssize(instance.generics); ++i) {
    guards.push_back(eq(context.size(SizeOp::Generic, i), static_cast<int>(instance.generics[i])));
  }
  if (kernel.signature.leading) {
    guards.push_back(eq(context.size(SizeOp::LeadingRank), instance.leadingRank));
  }
  for (std::size_t i = 0; i < instance.statics.size(); ++i) {
    const rt::SizeNode& leaf = kernel.statics[i].leaf;
    guards.push_back(eq(context.size(leaf.op, static_cast<int>(leaf.a)), instance.statics[i]));
  }
  return guards;
}

std::vector<sema::Instance> plausibleInstances(const sema::KernelInfo& kernel) {
  std::vector<sema::Instance> instances;
  for (const std::int64_t value : {8, 3, 1, 64}) {
    for (const auto& types : plausibleTypes(kernel.signature.generics.size())) {
      instances.push_back({.generics = types,
                           .statics = std::vector(kernel.statics.size(), value),
                           .leadingRank = kernel.signature.leading ? 1 : 0});
    }
    if (kernel.statics.empty()) break;
  }
  return instances;
}

std::string describe(const sema::KernelInfo& kernel, const sema::Instance& instance) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < instance.generics.size(); ++i) {
    parts.push_back(
        fmt::format("{}={}", kernel.signature.generics[i], nameOf(instance.generics[i])));
  }
  for (std::size_t i = 0; i < instance.statics.size(); ++i) {
    parts.push_back(fmt::format("{}={}", kernel.statics[i].name, instance.statics[i]));
  }
  if (kernel.signature.leading) parts.push_back(fmt::format("...={}", instance.leadingRank));
  return fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace ndk::driver
