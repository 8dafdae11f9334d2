#include "runtime/api/linked_kernel.h"

#include <atomic>

#include "runtime/api/convert.h"
#include "runtime/descriptor/serialise.h"

namespace ndk::api {
namespace {

std::unique_ptr<LinkedKernel> link(const ndk_kernel& kernel) {
  rt::Descriptor descriptor = rt::deserialiseDescriptor(rt::storedAt(kernel.descriptor));
  const Error mismatch(descriptor.signature.name +
                       ": its header and its object come from different runs of `ndkc compile`");
  ndk_entry* const* next = kernel.entries;
  bool hasGpuCode = false;
  for (rt::Variant& variant : descriptor.variants) {
    hasGpuCode |= variant.target == rt::Target::Cuda;
    while (variant.target == rt::Target::Cpu && variant.entries.size() < variant.functions.size()) {
      ndk_entry* const entry = *next++;
      if (entry == nullptr) throw mismatch;
      variant.entries.emplace_back([entry](const std::uint64_t* words, const std::int64_t*,
                                           std::int64_t begin, std::int64_t end,
                                           const rt::StopFlag&) { entry(words, begin, end); });
    }
  }
  if (*next != nullptr) throw mismatch;
  return std::unique_ptr<LinkedKernel>(
      new LinkedKernel{rt::Kernel(std::move(descriptor)), hasGpuCode});
}

}  // namespace

const LinkedKernel& load(ndk_kernel& kernel) {
  const std::atomic_ref slot(kernel.loaded);
  void* loaded = slot.load(std::memory_order_acquire);
  if (loaded == nullptr) {
    std::unique_ptr<LinkedKernel> fresh = link(kernel);
    if (slot.compare_exchange_strong(loaded, fresh.get())) loaded = fresh.release();
  }
  return *static_cast<const LinkedKernel*>(loaded);
}

}  // namespace ndk::api

namespace ndk::detail {

void call(ndk_kernel* kernel, std::initializer_list<Argument> arguments, const Given& given,
          const Options& options, Result* results) {
  const api::LinkedKernel& linked = api::load(*kernel);
  api::ArgumentList converted;
  for (const Argument& argument : arguments) converted.add(api::convert(argument));
  api::DummyList dummies;
  for (const ndk_size& size : given.sizes) dummies.at(size.dummy) = size.value;
  api::StackList<std::optional<DType>, rt::kMaxParameters> generics;
  for (const DType type : given.generics) generics.add(type);
  api::ResultAllocator allocator(results, options.stream);

  rt::Call call{converted.items(), dummies.items(), generics.items()};
  if (given.shape) call.shape = rt::Shape(given.shape, given.shapeLength);
  if (results) call.caller = &allocator;
  api::applyOptions(options, linked.kernel.signature(), linked.hasGpuCode, call);
  linked.kernel.call(call);
}

}  // namespace ndk::detail
