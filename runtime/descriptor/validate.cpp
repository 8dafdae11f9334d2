#include "runtime/descriptor/validate.h"

#include <algorithm>

namespace ndk::rt {
namespace {

using std::ranges::all_of;

constexpr int kDeepestSize = 16384;

template <class Items>
bool indexes(std::int64_t index, const Items& items) {
  return index >= 0 && index < std::ssize(items);
}

bool isUnsetOrIn(SizeId id, const Sizes& sizes) { return id == kNoSize || indexes(id, sizes); }

bool isValidLeaf(const SizeNode& node, const Signature& signature) {
  switch (node.op) {
    case SizeOp::Dummy: return indexes(node.a, signature.dummies);
    case SizeOp::Generic: return indexes(node.a, signature.generics);
    case SizeOp::Scalar:
    case SizeOp::OnDevice:
    case SizeOp::Extent:
    case SizeOp::Stride:
    case SizeOp::Misalignment: return indexes(node.a, signature.parameters);
    default: return true;
  }
}

bool areValid(const Sizes& sizes, const Signature& signature) {
  std::vector<int> depths;
  for (const SizeNode& node : sizes) {
    int depth = 0;
    const auto precedes = [&](std::int64_t operand) {
      if (!indexes(operand, depths)) return false;
      depth = std::max(depth, depths[operand] + 1);
      return depth <= kDeepestSize;
    };
    if (node.op <= SizeOp::Processors) {
      if (!isValidLeaf(node, signature)) return false;
    } else if (node.op == SizeOp::Wrap) {
      if (!precedes(node.a) || node.b < 0 || node.b > static_cast<int>(DType::UInt64)) return false;
    } else if (!precedes(node.a) || !precedes(node.b) ||
               (node.op == SizeOp::Select && !precedes(node.c))) {
      return false;
    }
    depths.push_back(depth);
  }
  return true;
}

bool isValid(const Word& word, const Variant& variant, const Signature& signature) {
  switch (word.kind) {
    case Word::Kind::Temporary: return indexes(word.index, variant.temporaries);
    case Word::Kind::Size: return indexes(word.index, variant.sizes);
    case Word::Kind::Latch:
    case Word::Kind::Tag: return true;
    default: return indexes(word.index, signature.parameters);
  }
}

bool isValid(const Step& step, const Variant& variant, const Signature& signature) {
  const auto isOptional = [&](SizeId id) { return isUnsetOrIn(id, variant.sizes); };
  const auto isValidPart = [&](const auto& part) { return isValid(part, variant, signature); };
  const auto isTemporary = [&](const Word& word) { return word.kind == Word::Kind::Temporary; };
  if (!isOptional(step.when) || step.variable < 0 || step.variable >= kMaxVariables ||
      !all_of(step.words, isValidPart) || !all_of(step.body, isValidPart)) {
    return false;
  }
  switch (step.kind) {
    case StepKind::Resident:
      if (step.words.empty() || !isTemporary(step.words[0]) || step.grid[0] == kNoSize ||
          step.work == kNoSize)
        return false;
      [[fallthrough]];
    case StepKind::Launch:
      return indexes(step.function, variant.functions) && all_of(step.grid, isOptional) &&
             step.threads > 0 && isOptional(step.work) && isOptional(step.count);
    case StepKind::Repeat:
    case StepKind::Set: return indexes(step.count, variant.sizes);
    case StepKind::Fetch: return step.words.size() == 1 && all_of(step.words, isTemporary);
    case StepKind::Swap:
      return step.words.size() == 2 && isTemporary(step.words[1]) &&
             (isTemporary(step.words[0]) || step.words[0].kind == Word::Kind::Array);
    default: return true;
  }
}

}  // namespace

bool isWellFormed(const Signature& signature) {
  const Sizes& sizes = signature.sizes;
  const auto isValidDim = [&](const Dim& dim) {
    return dim.kind == Dim::Kind::Any || indexes(dim.size, sizes);
  };
  const auto isValidParameter = [&](const Parameter& parameter) {
    return (parameter.defaultBits.empty() ||
            (parameter.defaultBits.size() == 2 && parameter.isScalarInput())) &&
           (parameter.generic == -1 || indexes(parameter.generic, signature.generics)) &&
           (signature.leading || !parameter.leading) && parameter.dims.size() <= kMaxRank &&
           all_of(parameter.dims, isValidDim);
  };
  const auto isValidAxis = [&](const Axis& axis) {
    return isUnsetOrIn(axis.begin, sizes) && isUnsetOrIn(axis.end, sizes) &&
           isUnsetOrIn(axis.step, sizes);
  };
  return signature.parameters.size() <= kMaxParameters && areValid(sizes, signature) &&
         all_of(signature.parameters, isValidParameter) && all_of(signature.axes, isValidAxis) &&
         all_of(signature.results, [&](int p) { return indexes(p, signature.parameters); });
}

bool isWellFormed(const Variant& variant, const Signature& signature) {
  const auto isSize = [&](SizeId id) { return indexes(id, variant.sizes); };
  const auto isValidCheck = [&](const LaunchCheck& check) {
    return indexes(check.site, variant.sites) && isSize(check.holds) &&
           all_of(check.index, isSize) && all_of(check.shape, isSize) && all_of(check.item, isSize);
  };
  return areValid(variant.sizes, signature) && all_of(variant.guards, isSize) &&
         all_of(variant.sites, [](const Site& s) { return s.rank >= 0 && s.rank <= kMaxRank; }) &&
         all_of(variant.checks, isValidCheck) && all_of(variant.temporaries, isSize) &&
         all_of(variant.overwritten, [&](SizeId id) { return isUnsetOrIn(id, variant.sizes); }) &&
         all_of(variant.steps, [&](const Step& step) { return isValid(step, variant, signature); });
}

}  // namespace ndk::rt
