#include "runtime/bind/dummy_solver.h"

#include <algorithm>

#include "runtime/descriptor/message.h"
#include "runtime/device/layout.h"

namespace ndk::rt {

DummySolver::DummySolver(const Signature& signature, Binding& binding)
    : signature_(signature), binding_(binding), origins_(signature.dummies.size()) {
  binding.dummies.assign(signature.dummies.size(), 0);
  evaluator_.reset(signature.sizes, binding);
}

void DummySolver::observeDim(const Dim& dim, std::int64_t size, Origin origin) {
  if (dim.kind == Dim::Kind::Exact) observe({&dim, nullptr, size, origin});
  if (dim.kind == Dim::Kind::Broadcast) broadcasts_.push_back({&dim, nullptr, size, origin});
}

void DummySolver::observeAxis(const Axis& axis, std::int64_t extent, Origin origin) {
  if (axis.end == kNoSize) {
    refuse(signature_, "shape= cannot give the extent of the axis ", quoted(axis.text));
  }
  observe({nullptr, &axis, extent, origin});
}

void DummySolver::observeName(int dummy, std::int64_t value) {
  const std::string& name = signature_.dummies[dummy];
  if (value < 0) refuse(signature_, name, "=", value, " was given, but a size cannot be negative");
  if (origins_[dummy].kind == Origin::Kind::Nowhere) {
    binding_.dummies[dummy] = value;
    origins_[dummy] = {Origin::Kind::Name};
    settleWaiting();
  } else if (binding_.dummies[dummy] != value) {
    refuse(signature_, name, "=", value, " was given, but ", quoted(name), " is ",
           binding_.dummies[dummy], ", from ", describe(origins_[dummy]));
  }
}

void DummySolver::finish(std::optional<std::int64_t> fallback) {
  settleBroadcasts();
  for (std::size_t dummy = 0; dummy < origins_.size(); ++dummy) {
    if (origins_[dummy].kind != Origin::Kind::Nowhere) continue;
    if (!fallback) refuseUnbound(dummy);
    binding_.dummies[dummy] = *fallback;
    origins_[dummy] = {Origin::Kind::Sketch};
    settleWaiting();
  }
}

/// Sizes other than 1 must be met. A 1 binds only what all of those leave open.
void DummySolver::settleBroadcasts() {
  for (const Observation& observation : broadcasts_) {
    if (observation.size != 1) observe(observation);
  }
  for (const Observation& observation : broadcasts_) {
    if (observation.size == 1 && !isKnown(observation.dim->size) && trySettle(observation)) {
      settleWaiting();
    }
  }
}

void DummySolver::observe(const Observation& observation) {
  if (trySettle(observation)) {
    settleWaiting();
  } else {
    waiting_.push_back(observation);
  }
}

void DummySolver::settleWaiting() {
  const auto settles = [this](const Observation& observation) { return trySettle(observation); };
  while (!waiting_.empty() && std::erase_if(waiting_, settles) > 0) {
  }
}

bool DummySolver::trySettle(const Observation& observation) {
  const auto form =
      observation.dim ? linearForm(observation.dim->size) : linearForm(*observation.axis);
  if (!form || (form->dummy >= 0 && form->slope == 0)) return false;
  if (form->dummy < 0) {
    if (form->offset != observation.size) refuseMismatch(observation, form->offset);
    return true;
  }
  const Wide rest = saturatingAdd(observation.size, -form->offset);
  const Wide value = form->slope == 1 ? rest : rest / form->slope;
  const bool whole = value * form->slope == rest;
  if (!whole || value < 0 || value > maxOf(DType::Int64)) {
    const std::string& text = observation.dim ? observation.dim->text : observation.axis->text;
    refuse(signature_, describe(observation.origin), " is ", observation.size, ", but it must be ",
           quoted(text), ", and that would make ", quoted(signature_.dummies[form->dummy]),
           !whole      ? " a fraction"
           : value < 0 ? " negative"
                       : " too large");
  }
  binding_.dummies[form->dummy] = static_cast<std::int64_t>(value);
  origins_[form->dummy] = observation.origin;
  return true;
}

/// `a + factor * b`.
std::optional<DummySolver::Linear> DummySolver::sum(const std::optional<Linear>& a,
                                                    const std::optional<Linear>& b, Wide factor) {
  if (!a || !b || (a->dummy >= 0 && b->dummy >= 0 && a->dummy != b->dummy)) return {};
  return Linear{std::max(a->dummy, b->dummy),
                saturatingAdd(a->slope, saturatingMul(factor, b->slope)),
                saturatingAdd(a->offset, saturatingMul(factor, b->offset))};
}

/// Nothing unless the size is known, or linear in one unbound dummy.
std::optional<DummySolver::Linear> DummySolver::linearForm(SizeId size) {
  const SizeNode& node = signature_.sizes[size];
  const auto first = static_cast<SizeId>(node.a);
  if (node.op == SizeOp::Dummy && origins_[first].kind == Origin::Kind::Nowhere) {
    return Linear{first, 1, 0};
  }
  if (node.op == SizeOp::Add || node.op == SizeOp::Sub) {
    return sum(linearForm(first), linearForm(node.b), node.op == SizeOp::Add ? 1 : -1);
  }
  if (node.op == SizeOp::Mul) {
    const auto a = linearForm(first);
    const auto b = linearForm(node.b);
    if (a && a->dummy < 0) return sum(Linear{}, b, a->offset);
    if (b && b->dummy < 0) return sum(Linear{}, a, b->offset);
    return {};
  }
  if (node.op > SizeOp::Processors) {
    if (!isKnown(first) || (node.op != SizeOp::Wrap && !isKnown(node.b))) return {};
    if (node.op == SizeOp::Select && !isKnown(node.c)) return {};
  }
  return Linear{-1, 0, evaluator_(size)};
}

std::optional<DummySolver::Linear> DummySolver::linearForm(const Axis& axis) {
  if (!isKnown(axis.step)) return {};
  if (isKnown(axis.begin) && isKnown(axis.end)) return Linear{-1, 0, *extentOf(axis)};
  // With a longer step, several values of the dummy give one extent.
  const Wide step = axis.step == kNoSize ? 1 : evaluator_(axis.step);
  if (step != 1 && step != -1) return {};
  const auto begin = axis.begin == kNoSize ? Linear{} : linearForm(axis.begin);
  return sum(Linear{}, sum(linearForm(axis.end), begin, -1), step);
}

bool DummySolver::isKnown(SizeId size) {
  if (size == kNoSize) return true;
  const auto form = linearForm(size);
  return form && form->dummy < 0;
}

std::optional<Wide> DummySolver::extentOf(const Axis& axis) {
  const Wide step = axis.step == kNoSize ? 1 : evaluator_(axis.step);
  if (step == 0) {
    refuse(signature_, "the step of the axis ", quoted(axis.text), " must not be 0, but ",
           explain("", 0, {axis.step}));
  }
  if (axis.end == kNoSize) return {};
  const Wide begin = axis.begin == kNoSize ? 0 : evaluator_(axis.begin);
  const Wide length = saturatingAdd(evaluator_(axis.end), -begin) * (step < 0 ? -1 : 1);
  if (length <= 0) return 0;
  return step == 1 ? length : (length - 1) / (step < 0 ? -step : step) + 1;
}

void DummySolver::checkMagnitudes() {
  for (std::size_t dummy = 0; dummy < origins_.size(); ++dummy) {
    if (binding_.dummies[dummy] < kSizeLimit) continue;
    refuse(signature_, "a size is too large, at 2^62 or more: ", quoted(signature_.dummies[dummy]),
           " is ", binding_.dummies[dummy], ", from ", describe(origins_[dummy]));
  }
  for (SizeId size = 0; size < std::ssize(signature_.sizes); ++size) {
    const Wide value = evaluator_(size);
    if (value >= minOf(DType::Int64) && value <= maxOf(DType::Int64)) continue;
    refuse(signature_,
           "a size in the signature is too large for an int64: ", explain("", value, {size}));
  }
}

void DummySolver::refuseMismatch(const Observation& observation, Wide expected) {
  const std::string seen = join(describe(observation.origin), " is ", observation.size, ", but ");
  if (const Axis* axis = observation.axis) {
    refuse(signature_, seen, "the extent of the axis ",
           explain(axis->text, expected, {axis->begin, axis->end, axis->step}));
  }
  const Dim& dim = *observation.dim;
  if (dim.kind == Dim::Kind::Broadcast) {
    refuse(signature_, seen, "it must be 1 or the extent of its axis, and ",
           explain("", expected, {dim.size}));
  }
  if (signature_.sizes[dim.size].op == SizeOp::Constant) {
    refuse(signature_, seen, "the signature says ", expected);
  }
  refuse(signature_, seen, explain(dim.text, expected, {dim.size}));
}

void DummySolver::refuseUnbound(std::size_t dummy) {
  const std::string& name = signature_.dummies[dummy];
  const auto givesIt = [&](const std::optional<Linear>& form) {
    return form && form->dummy == static_cast<int>(dummy) && form->slope != 0;
  };
  std::string ways = join("give it by name, as ", name, "=SIZE");
  if (std::ranges::any_of(signature_.axes, [&](const Axis& axis) {
        return axis.end != kNoSize && givesIt(linearForm(axis));
      })) {
    ways += ", or give the shape of the axes";
  }
  for (const Parameter& parameter : signature_.parameters) {
    if (parameter.role == Role::Output && std::ranges::any_of(parameter.dims, [&](const Dim& dim) {
          return dim.kind == Dim::Kind::Exact && givesIt(linearForm(dim.size));
        })) {
      ways += ", or pass the output " + quoted(parameter.name);
      break;
    }
  }
  refuse(signature_, "nothing binds the size ", quoted(name), "; ", ways);
}

void DummySolver::collectLeaves(SizeId size, std::vector<SizeNode>& leaves) const {
  if (size == kNoSize) return;
  const SizeNode& node = signature_.sizes[size];
  if (node.op > SizeOp::Processors) {
    collectLeaves(static_cast<SizeId>(node.a), leaves);
    if (node.op != SizeOp::Wrap) collectLeaves(node.b, leaves);
    if (node.op == SizeOp::Select) collectLeaves(node.c, leaves);
  } else if ((node.op == SizeOp::Dummy || node.op == SizeOp::Scalar) &&
             std::ranges::find(leaves, node) == leaves.end()) {
    leaves.push_back(node);
  }
}

std::string DummySolver::explain(std::string_view text, Wide value,
                                 std::initializer_list<SizeId> sizes) {
  std::vector<SizeNode> leaves;
  for (const SizeId size : sizes) collectLeaves(size, leaves);
  std::string reasons;
  for (const SizeNode& leaf : leaves) {
    const bool isDummy = leaf.op == SizeOp::Dummy;
    const std::string& name =
        isDummy ? signature_.dummies[leaf.a] : signature_.parameters[leaf.a].name;
    reasons += join(reasons.empty() ? "" : "; ", quoted(name), " is ", binding_.fact(leaf));
    if (isDummy) reasons += ", from " + describe(origins_[leaf.a]);
    if (leaves.size() == 1 && binding_.fact(leaf) == value && (text.empty() || text == name)) {
      return reasons;
    }
  }
  return join(text.empty() ? "that" : quoted(text), " is ", value,
              reasons.empty() ? "" : " (" + reasons + ")");
}

std::string DummySolver::describe(const Origin& origin) const {
  switch (origin.kind) {
    case Origin::Kind::Dim:
      return join("dim ", origin.position, " of ",
                  quoted(signature_.parameters[origin.parameter].name));
    case Origin::Kind::Shape: return join("entry ", origin.position, " of the given shape");
    case Origin::Kind::Name: return "the value given by name";
    default: return "the default size";
  }
}

}  // namespace ndk::rt
