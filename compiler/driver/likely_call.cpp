#include "compiler/driver/likely_call.h"

#include <fmt/format.h>

#include <algorithm>

#include "ndk/error.h"

namespace ndk::driver {
namespace {

constexpr int kMultiprocessors = 132;
constexpr int kThreads = 16;
constexpr std::int64_t kStaticValue = 8;
constexpr std::int64_t kShortExtent = 4;

bool isUnnamed(const rt::Dim& dim) { return dim.kind == rt::Dim::Kind::Any; }

/// A `:` beside named dims is most often a few channels or layers, which each item loops over.
bool hasShortUnnamedDims(const rt::Signature& signature) {
  return std::ranges::none_of(signature.parameters, [](const rt::Parameter& parameter) {
    return !parameter.dims.empty() && std::ranges::all_of(parameter.dims, isUnnamed);
  });
}

/// An extent that gives the largest array, or the index space, about 2^26 elements.
std::int64_t largeExtent(const rt::Signature& signature, int leadingRank) {
  std::size_t rank =
      std::max<std::size_t>(signature.axes.size() + (signature.leading ? leadingRank : 0), 1);
  const auto isLarge = [&](const rt::Dim& dim) {
    if (isUnnamed(dim)) return !hasShortUnnamedDims(signature);
    return signature.sizes[dim.size].op != rt::SizeOp::Constant;
  };
  for (const rt::Parameter& parameter : signature.parameters) {
    const std::size_t dims = std::ranges::count_if(parameter.dims, isLarge);
    rank = std::max(rank, dims + (parameter.leading ? leadingRank : 0));
  }
  return std::int64_t{1} << std::clamp<std::size_t>(27 / rank, 1, 26);
}

/// A `@static` value sizes local arrays, so a large one is not likely.
std::optional<rt::Binding> withSmallStatics(const sema::KernelInfo& kernel, rt::Call call,
                                            const rt::Sketch& sketch, int processors) {
  std::vector dummies(call.dummies.begin(), call.dummies.end());
  std::vector arguments(call.arguments.begin(), call.arguments.end());
  dummies.resize(kernel.signature.dummies.size());
  arguments.resize(kernel.signature.parameters.size());
  for (const auto& [name, leaf] : kernel.statics) {
    if (leaf.op == rt::SizeOp::Dummy) {
      dummies[leaf.a] = dummies[leaf.a].value_or(kStaticValue);
    } else if (arguments[leaf.a].kind == rt::Argument::Kind::Absent) {
      arguments[leaf.a] = rt::Argument::of(rt::Number::ofInteger(kStaticValue));
    }
  }
  call.dummies = dummies;
  call.arguments = arguments;
  try {
    return rt::imagine(kernel.signature, call, sketch, processors);
  } catch (const ArgumentError&) {
    return std::nullopt;  // The arrays that were given say otherwise.
  }
}

}  // namespace

rt::Binding likelyCall(const sema::KernelInfo& kernel, const rt::Call& given, rt::Target target,
                       Sizing sizing, int leadingRank) {
  const std::int64_t extent = largeExtent(kernel.signature, leadingRank);
  rt::Sketch sketch{sizing == Sizing::Odd ? extent - 1 : extent, DType::Float32, leadingRank};
  if (hasShortUnnamedDims(kernel.signature)) sketch.unnamedSize = kShortExtent;
  const int processors = target == rt::Target::Cuda ? kMultiprocessors : kThreads;
  if (auto binding = withSmallStatics(kernel, given, sketch, processors)) return *binding;
  return rt::imagine(kernel.signature, given, sketch, processors);
}

std::string describeCall(const rt::Signature& signature, const rt::CallFacts& call) {
  const auto fact = [&](rt::SizeOp op, std::size_t index) {
    return static_cast<std::int64_t>(call.fact({op, static_cast<std::int64_t>(index)}));
  };
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < signature.dummies.size(); ++i) {
    parts.push_back(fmt::format("{}={}", signature.dummies[i], fact(rt::SizeOp::Dummy, i)));
  }
  for (std::size_t i = 0; i < signature.generics.size(); ++i) {
    const auto type = static_cast<DType>(fact(rt::SizeOp::Generic, i));
    parts.push_back(fmt::format("{}={}", signature.generics[i], nameOf(type)));
  }
  if (signature.leading) {
    std::vector<std::int64_t> leading(fact(rt::SizeOp::LeadingRank, 0));
    for (std::size_t i = 0; i < leading.size(); ++i) leading[i] = fact(rt::SizeOp::Leading, i);
    parts.push_back(fmt::format("...=[{}]", fmt::join(leading, ",")));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace ndk::driver
