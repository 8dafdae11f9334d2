#include "compiler/driver/likely_call.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "ndk/error.h"

namespace ndk::driver {
namespace {

constexpr int kMultiprocessors = 132;
constexpr int kThreads = 16;
constexpr std::int64_t kStaticValue = 8;
constexpr std::int64_t kShortExtent = 4;
/// A likely call has about 2^kLargeBits elements, and no dim is expected below 2^kThinBits.
constexpr int kLargeBits = 27;
constexpr int kThinBits = 6;

bool isUnnamed(const rt::Dim& dim) { return dim.kind == rt::Dim::Kind::Any; }

/// A `:` beside named dims is most often a few channels or layers, which each item loops over.
bool hasShortUnnamedDims(const rt::Signature& signature) {
  return std::ranges::none_of(signature.parameters, [](const rt::Parameter& parameter) {
    return !parameter.dims.empty() && std::ranges::all_of(parameter.dims, isUnnamed);
  });
}

/// How many large dims the largest array, or the index space, has.
int largeRank(const rt::Signature& signature, int leadingRank) {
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
  return static_cast<int>(rank);
}

/// An extent that gives `rank` dims about 2^`bits` elements.
std::int64_t extentFor(int bits, int rank) {
  return std::int64_t{1} << std::clamp(bits / rank, 1, bits - 1);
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

rt::Binding callWith(const sema::KernelInfo& kernel, const rt::Call& given, rt::Target target,
                     std::int64_t extent, int leadingRank) {
  rt::Sketch sketch{extent, DType::Float32, leadingRank};
  if (hasShortUnnamedDims(kernel.signature)) sketch.unnamedSize = kShortExtent;
  const int processors = target == rt::Target::Cuda ? kMultiprocessors : kThreads;
  if (auto binding = withSmallStatics(kernel, given, sketch, processors)) return *binding;
  return rt::imagine(kernel.signature, given, sketch, processors);
}

bool fitsInMemory(const rt::Binding& call) {
  return std::ranges::all_of(call.values, [](const rt::Binding::Value& value) {
    const rt::Shape shape = value.shape();
    return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()) <= 1 << 30;
  });
}

bool mayBeBroadcast(const rt::Parameter& parameter) {
  const auto isBroadcast = [](const rt::Dim& dim) { return dim.kind == rt::Dim::Kind::Broadcast; };
  return parameter.role == rt::Role::Input && std::ranges::all_of(parameter.dims, isBroadcast);
}

}  // namespace

rt::Binding likelyCall(const sema::KernelInfo& kernel, const rt::Call& given, rt::Target target,
                       Sizing sizing, int leadingRank) {
  const std::int64_t extent = extentFor(kLargeBits, largeRank(kernel.signature, leadingRank));
  return callWith(kernel, given, target, sizing == Sizing::Odd ? extent - 1 : extent, leadingRank);
}

std::vector<rt::Binding> callsOfOtherSizes(const sema::KernelInfo& kernel, const rt::Call& given,
                                           int leadingRank) {
  const int rank = largeRank(kernel.signature, leadingRank);
  std::vector<rt::Binding> calls;
  const auto add = [&](const rt::Call& call, std::int64_t extent) {
    try {
      rt::Binding binding = callWith(kernel, call, rt::Target::Cuda, extent, leadingRank);
      if (fitsInMemory(binding)) calls.push_back(std::move(binding));
    } catch (const ArgumentError&) {
      // The signature does not admit such sizes.
    }
  };
  for (int bits = std::min(36 / rank, kLargeBits); bits * rank >= 14 && bits >= kThinBits; --bits)
    add(given, std::int64_t{1} << bits);
  for (std::size_t thin = given.dummies.size(); rank > 1 && thin-- > 0;) {
    std::vector dummies(given.dummies.begin(), given.dummies.end());
    rt::Call call = given;
    call.dummies = dummies;
    for (int bits = kLargeBits / rank; !given.dummies[thin] && bits >= kThinBits; --bits) {
      dummies[thin] = std::int64_t{1} << bits;
      add(call, extentFor(kLargeBits - bits, rank - 1));
    }
  }
  return calls;
}

std::vector<rt::Binding> broadcastingCalls(const rt::Signature& signature,
                                           const rt::Binding& call) {
  std::vector<rt::Binding> calls;
  for (std::size_t p = 0; p < signature.parameters.size(); ++p) {
    const int last = call.values[p].rank - 1;
    if (last < 1 || !mayBeBroadcast(signature.parameters[p])) continue;
    auto& row = calls.emplace_back(call).values[p].strides;
    std::fill_n(row.begin(), last, 0);
    auto& column = calls.emplace_back(call).values[p].strides;
    const std::int64_t length = std::max<std::int64_t>(call.values[p].extents[last], 1);
    for (int dim = 0; dim < last; ++dim) column[dim] /= length;
    column[last] = 0;
  }
  return calls;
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
