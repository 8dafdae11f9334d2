#include "compiler/driver/header_interface.h"

#include <algorithm>

namespace ndk::driver {
namespace {

using rt::SizeOp;

std::optional<DType> guardedType(const rt::Variant& variant, int generic) {
  for (const rt::SizeId guard : variant.guards) {
    const rt::SizeNode& node = variant.sizes[guard];
    if (node.op == SizeOp::Eq && variant.sizes[node.a] == rt::SizeNode{SizeOp::Generic, generic} &&
        variant.sizes[node.b].op == SizeOp::Constant) {
      return static_cast<DType>(variant.sizes[node.b].a);
    }
  }
  return {};
}

constexpr int kKnown = -1;
constexpr int kUnsolvable = -2;

/// The one unbound dummy that a size is linear in, or one of the above.
int unknownIn(const rt::Sizes& sizes, std::int64_t id, const std::vector<bool>& bound) {
  const rt::SizeNode& node = sizes[id];
  if (node.op == SizeOp::Dummy && !bound[node.a]) return static_cast<int>(node.a);
  if (node.op <= SizeOp::Processors) return kKnown;
  const int a = unknownIn(sizes, node.a, bound);
  const int b = node.op == SizeOp::Wrap ? kKnown : unknownIn(sizes, node.b, bound);
  const int c = node.op == SizeOp::Select ? unknownIn(sizes, node.c, bound) : kKnown;
  if (a == kKnown && b == kKnown && c == kKnown) return kKnown;
  const bool isSum = node.op == SizeOp::Add || node.op == SizeOp::Sub;
  if ((isSum || node.op == SizeOp::Mul) && (a == kKnown || b == kKnown)) return a == kKnown ? b : a;
  return isSum && a == b ? a : kUnsolvable;
}

/// The sizes whose values a call in this form shows.
std::vector<rt::SizeId> observedSizes(const rt::Signature& signature, const CallForm& form) {
  std::vector<rt::SizeId> observed;
  for (const rt::Parameter& parameter : signature.parameters) {
    for (const rt::Dim& dim : parameter.dims) {
      if (form.passes(parameter) && dim.kind != rt::Dim::Kind::Any) observed.push_back(dim.size);
    }
  }
  const auto constant = [&](rt::SizeId id, std::int64_t ifUnset) -> std::optional<std::int64_t> {
    if (id == rt::kNoSize) return ifUnset;
    if (signature.sizes[id].op != SizeOp::Constant) return {};
    return signature.sizes[id].a;
  };
  for (const rt::Axis& axis : signature.axes) {
    if (form.takesShape && axis.end != rt::kNoSize && constant(axis.begin, 0) &&
        constant(axis.step, 1) == 1) {
      observed.push_back(axis.end);
    }
  }
  return observed;
}

}  // namespace

std::optional<DType> fixedType(const rt::Descriptor& descriptor, int generic) {
  if (descriptor.variants.empty()) return {};
  const std::optional<DType> type = guardedType(descriptor.variants.front(), generic);
  const auto agrees = [&](const rt::Variant& variant) {
    return guardedType(variant, generic) == type;
  };
  return std::ranges::all_of(descriptor.variants, agrees) ? type : std::nullopt;
}

CallForm callForm(const rt::Signature& signature, bool passesOutputs) {
  CallForm form{passesOutputs};
  form.takesShape =
      signature.leading && std::ranges::none_of(signature.parameters, [&](const auto& p) {
        return p.leading && form.passes(p);
      });
  const std::vector<rt::SizeId> observed = observedSizes(signature, form);
  std::vector<bool> bound(signature.dummies.size());
  const auto bindsOne = [&](rt::SizeId size) {
    const int dummy = unknownIn(signature.sizes, size, bound);
    if (dummy >= 0) bound[dummy] = true;
    return dummy >= 0;
  };
  for (int dummy = 0; dummy < std::ssize(bound); ++dummy) {
    while (std::ranges::any_of(observed, bindsOne)) {
    }
    if (!bound[dummy]) form.dummies.push_back(dummy);
    bound[dummy] = true;
  }
  return form;
}

}  // namespace ndk::driver
