#include "runtime/exec/variant_set.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "runtime/descriptor/message.h"
#include "runtime/exec/waiting.h"
#include "runtime/support/fork_delay.h"

namespace ndk::rt {
namespace {

/// A program that links both the runtime and the compiler has two copies of this counter, and one
/// plan cache may see the kernels of both. So each counts on from its own address.
std::uint64_t newId() {
  static std::atomic<std::uint64_t> made = 0;
  return (reinterpret_cast<std::uintptr_t>(&made) << 16) + ++made;
}

ParameterSet scalarsIn(const Sizes& sizes) {
  ParameterSet scalars = 0;
  for (const SizeNode& node : sizes) {
    if (node.op == SizeOp::Scalar) scalars |= setOf(node.a);
  }
  return scalars;
}

bool usesLatch(const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, [](const Step& step) {
    return std::ranges::count(step.words, Word::Kind::Latch, &Word::kind) > 0 ||
           usesLatch(step.body);
  });
}

/// The oldest architecture that some PTX runs on, as in sm_90, and whether it is the only one.
std::pair<int, bool> architectureOf(const std::string& code) {
  constexpr std::string_view kDirective = "\n.target sm_";
  const std::size_t at = code.find(kDirective);
  if (at == std::string::npos) return {0, false};
  char* end = nullptr;
  const auto number = static_cast<int>(std::strtol(&code[at + kDirective.size()], &end, 10));
  return {number, *end == 'a'};
}

/// How many guards hold before the first that does not.
std::size_t guardsPassed(const Variant& variant, const Binding& binding, Evaluator& sizes) {
  sizes.reset(variant.sizes, binding);
  std::size_t passed = 0;
  while (passed < variant.guards.size() && sizes(variant.guards[passed]) != 0) ++passed;
  return passed;
}

/// Such as "T=float32", for a fact that is fixed when a kernel is compiled; empty for any other.
std::string describeSetting(const Signature& signature, const SizeNode& leaf, Wide value) {
  switch (leaf.op) {
    case SizeOp::Generic:
      if (value < 0 || value > static_cast<int>(DType::Complex128)) return "";
      return join(signature.generics[leaf.a], "=", static_cast<DType>(value));
    case SizeOp::Dummy: return join(signature.dummies[leaf.a], "=", value);
    case SizeOp::Scalar: return join(signature.parameters[leaf.a].name, "=", value);
    case SizeOp::LeadingRank: return join("`...` of rank ", value);
    default: return "";
  }
}

std::string listOf(const std::set<std::string>& items, const char* separator) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : separator) + item;
  return text;
}

}  // namespace

VariantSet::VariantSet(const Signature& signature, std::vector<Variant> variants, Supplier supplier)
    : signature_(signature),
      supplier_(std::move(supplier)),
      id_(newId()),
      scalarsInSizes_(scalarsIn(signature.sizes)) {
  for (Variant& variant : variants) add(std::move(variant), nullptr);
}

VariantSet::Entry& VariantSet::add(Variant variant, const DeviceInfo* device) {
  scalarsInSizes_ |= scalarsIn(variant.sizes);
  auto entry = std::make_unique<Entry>();
  entry->sites = {signature_.file, variant.sites};
  entry->variant = std::move(variant);
  std::tie(entry->architecture, entry->isExact) =
      device ? std::pair(device->architecture, true) : architectureOf(entry->variant.code);
  return entries_.add(std::move(entry));
}

const LoadedVariant& VariantSet::choose(const Placement& placement, const Binding& binding,
                                        Evaluator& sizes, const Call& call) {
  const Backend& backend = backendOf(placement.device);
  const DeviceInfo& device = backend.info();
  const auto fits = [&](const Entry& entry) {
    return entry.variant.target == placement.target && entry.runsOn(device) &&
           guardsPassed(entry.variant, binding, sizes) == entry.variant.guards.size();
  };
  const auto isHere = [&](const LoadedVariant& loaded) { return loaded.backend == &backend; };
  if (const Entry* entry = entries_.find(fits)) {
    if (const LoadedVariant* loaded = entry->loaded.find(isHere)) return *loaded;
  }

  const Waiting waiting(call.caller);
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  Entry* entry = entries_.find(fits);
  if (entry == nullptr) {
    if (!supplier_) {
      checkArchitecture(placement.target, device);
      refuseCall(placement.target, binding);
    }
    entry = &add(supplier_(placement.target, device, binding), &device);
    if (!fits(*entry)) {
      throw Error(signature_.name + ": internal error: a variant refuses the call it was made for");
    }
  }
  const LoadedVariant* loaded = entry->loaded.find(isHere);
  return loaded ? *loaded : load(*entry, placement.device, call.stream);
}

const LoadedVariant& VariantSet::load(Entry& entry, Device device, Stream stream) {
  Backend& owner = backendOf(device);
  const Backend::Scope backend(owner);
  backend->unloadUnused(stream);
  const Variant& variant = entry.variant;
  const bool outlivesUs = device.is_cuda() && variant.canFail;
  return entry.loaded.add(std::make_unique<LoadedVariant>(LoadedVariant{
      &variant, &owner, backend->load(variant),
      outlivesUs ? &lastingSiteTable(entry.sites) : &entry.sites, usesLatch(variant.steps)}));
}

void VariantSet::checkArchitecture(Target target, const DeviceInfo& device) const {
  const Entry* oldest = nullptr;
  const Entry* usable = entries_.find([&](const Entry& entry) {
    if (entry.variant.target != target) return false;
    if (!oldest || entry.architecture < oldest->architecture) oldest = &entry;
    return entry.runsOn(device);
  });
  if (usable || !oldest) return;
  throw DeviceError(join(
      "the kernel was compiled for sm_", oldest->architecture,
      oldest->architecture > device.architecture ? ", which is newer than " : "a alone, not for ",
      device.name, "; compile it with `--arch sm_", device.architecture, "`"));
}

void VariantSet::refuseCall(Target target, const Binding& binding) const {
  bool hasTarget = false;
  std::size_t furthest = 0;  // Only the variants that come nearest to fitting are reported.
  std::set<std::string> compiled;
  std::set<std::string> wanted;
  Evaluator sizes;
  entries_.find([&](const Entry& entry) {
    const Variant& variant = entry.variant;
    if (variant.target != target) return false;
    hasTarget = true;
    const std::size_t passed = guardsPassed(variant, binding, sizes);
    if (passed > furthest) {
      furthest = passed;
      compiled.clear();
      wanted.clear();
    }
    const SizeNode& guard = variant.sizes[variant.guards[passed]];
    if (passed < furthest || guard.op != SizeOp::Eq) return false;
    const SizeNode& leaf = variant.sizes[guard.a];
    const SizeNode& value = variant.sizes[guard.b];
    if (value.op == SizeOp::Constant && !describeSetting(signature_, leaf, value.a).empty()) {
      compiled.insert(describeSetting(signature_, leaf, value.a));
      wanted.insert(describeSetting(signature_, leaf, binding.fact(leaf)));
    }
    return false;
  });
  if (!hasTarget) {
    refuse(signature_, "it was not compiled for the target ", quoted(nameOf(target)),
           "; see `ndkc compile --target`");
  }
  if (wanted.empty()) refuse(signature_, "none of the variants that were compiled fits this call");
  refuse(signature_, "this call has ", listOf(wanted, " and "), ", but it was compiled only for ",
         listOf(compiled, ", "), "; see `ndkc compile -D`");
}

}  // namespace ndk::rt
