#include "runtime/exec/kernel.h"

#include <algorithm>

#include "runtime/descriptor/message.h"
#include "runtime/exec/execute.h"
#include "runtime/exec/plan_cache.h"
#include "runtime/exec/staging.h"
#include "runtime/support/per_thread.h"

namespace ndk::rt {
namespace {

using Kind = Plan::Slot::Kind;

/// False if a number does not fit its parameter.
bool takeScalars(Plan& plan, const Call& call) {
  for (std::size_t p = 0; p < call.arguments.size(); ++p) {
    Plan::Slot& slot = plan.slots[p];
    if (slot.kind != Kind::Value) continue;
    const Argument& argument = call.arguments[p];
    const std::optional<Bits> bits = argument.kind == Argument::Kind::Number
                                         ? convert(argument.number, slot.type)
                                         : loadElement(argument.array.data, slot.type);
    if (!bits) return false;
    slot.bits = *bits;
  }
  return true;
}

void takeAddresses(Plan& plan, const Call& call) {
  for (std::size_t p = 0; p < call.arguments.size(); ++p) {
    if (plan.slots[p].kind == Kind::Passed) plan.slots[p].address = call.arguments[p].array.data;
  }
}

/// A quick test that clears most calls of overlap.
bool rangesMeet(const Plan& plan) {
  const auto at = [](const Plan::Slot& slot, std::int64_t offset) {
    return reinterpret_cast<std::uintptr_t>(slot.address) + offset;
  };
  for (const Plan::Slot& a : plan.slots) {
    if (!a.written || a.kind != Kind::Passed) continue;
    for (const Plan::Slot& b : plan.slots) {
      if (&a == &b || b.kind != Kind::Passed) continue;
      if (at(a, a.begin) < at(b, b.end) && at(b, b.begin) < at(a, a.end)) return true;
    }
  }
  return false;
}

/// Not if a size does, or during a repeat might, depend on what lies in a GPU's memory.
bool isReusable(const Plan& plan, ParameterSet scalarsInSizes) {
  for (std::size_t p = 0; p < plan.slots.size() && plan.repeats; ++p) {
    if (plan.binding.values[p].onDevice && (scalarsInSizes & setOf(p)) != 0) return false;
  }
  return !plan.binding.fetched;
}

[[gnu::noinline]] void callWithDefaults(const Kernel& kernel, Call call) {
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  std::array<Argument, kMaxParameters> arguments;
  std::ranges::copy(call.arguments, arguments.begin());
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    if (arguments[p].kind == Argument::Kind::Absent) arguments[p] = defaultOf(parameters[p]);
  }
  call.arguments = std::span(arguments).first(parameters.size());
  kernel.call(call);
}

}  // namespace

Kernel::Kernel(Descriptor descriptor, Supplier supplier)
    : signature_(std::move(descriptor.signature)) {
  if (signature_.parameters.size() > kMaxParameters) {
    throw Error(join(signature_.name, " has more parameters than the limit, ", kMaxParameters));
  }
  for (std::size_t p = 0; p < signature_.parameters.size(); ++p) {
    if (!signature_.parameters[p].defaultBits.empty()) optional_.push_back(p);
  }
  variants_ =
      std::make_unique<VariantSet>(signature_, std::move(descriptor.variants), std::move(supplier));
}

Kernel::~Kernel() = default;

void Kernel::call(const Call& call) const {
  const auto isLeftOut = [&](std::size_t p) {
    return p >= call.arguments.size() || call.arguments[p].kind == Argument::Kind::Absent;
  };
  if (std::ranges::any_of(optional_, isLeftOut) &&
      call.arguments.size() <= signature_.parameters.size())
    return callWithDefaults(*this, call);
  throwDeferredFailure(call.stream);
  PlanCache& cache = perThread<PlanCache>();
  PlanCache::Entry* known = cache.find(signature_, *variants_, call);
  if (known && known->plan.backend != &backendOf(known->plan.placement.device))
    known = nullptr;                                              // The GPU has been reset.
  if (known && !takeScalars(known->plan, call)) known = nullptr;  // Binding will say why.
  PlanCache::Lease lease(cache, known);
  Plan& plan = lease.plan();

  if (!known) {
    plan.placement = place(signature_, call);
    bind(signature_, call, plan.placement, plan.binding);
    const ParameterSet misplaced = misplacedArrays(signature_, call, plan.placement.device);
    if (misplaced != 0 || plan.placement.results != plan.placement.device) {
      return callOnCopies(*this, call, plan.placement,
                          misplaced | overlappingInputs(signature_, call));
    }
    makePlan(signature_, *variants_, call, plan);
    if (isReusable(plan, variants_->scalarsInSizes())) lease.keep(signature_, *variants_, call);
  }

  takeAddresses(plan, call);
  if (rangesMeet(plan)) {
    const ParameterSet overlapping = overlappingInputs(signature_, call);
    if (overlapping != 0) return callOnCopies(*this, call, plan.placement, overlapping);
  }
  execute(signature_, plan, call);
}

}  // namespace ndk::rt
