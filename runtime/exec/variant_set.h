#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/bind/binding.h"
#include "runtime/descriptor/evaluator.h"
#include "runtime/device/backend.h"
#include "runtime/device/failure.h"
#include "runtime/exec/kernel.h"

namespace ndk::rt {

/// A bit for each parameter.
using ParameterSet = std::uint64_t;

constexpr ParameterSet setOf(std::size_t parameter) { return ParameterSet{1} << parameter; }

/// A list that only grows, so that it is read without a lock. Its items never move.
template <class T>
class GrowingList {
 public:
  GrowingList() = default;
  GrowingList(const GrowingList&) = delete;
  GrowingList& operator=(const GrowingList&) = delete;
  ~GrowingList() {
    for (Node* node = head_; node != nullptr;) delete std::exchange(node, node->next.load());
  }

  /// By one thread at a time.
  T& add(std::unique_ptr<T> item) {
    auto* node = new Node{std::move(item)};
    std::exchange(tail_, &node->next)->store(node, std::memory_order_release);
    return *node->item;
  }

  template <class Predicate>
  T* find(Predicate matches) const {
    for (Node* node = head_; node != nullptr; node = node->next) {
      if (matches(*node->item)) return node->item.get();
    }
    return nullptr;
  }

 private:
  struct Node {
    std::unique_ptr<T> item;
    std::atomic<Node*> next = nullptr;
  };

  std::atomic<Node*> head_ = nullptr;
  std::atomic<Node*>* tail_ = &head_;
};

/// A variant whose code is on one device.
struct LoadedVariant {
  const Variant* variant = nullptr;
  const Backend* backend = nullptr;
  std::shared_ptr<const LoadedCode> code;
  const SiteTable* sites = nullptr;
  bool usesLatch = false;
};

/// The variants that a kernel has so far.
class VariantSet {
 public:
  VariantSet(const Signature& signature, std::vector<Variant> variants, Supplier supplier);

  /// No other set has had it, so it tells apart kernels that had one address.
  std::uint64_t id() const { return id_; }

  /// The scalar inputs that some size reads. It has those of every variant chosen so far.
  ParameterSet scalarsInSizes() const { return scalarsInSizes_.load(std::memory_order_acquire); }

  /// The first variant whose guards admit the call, compiled and loaded if need be. `sizes` is left
  /// set to it and to `binding`.
  const LoadedVariant& choose(const Placement& placement, const Binding& binding, Evaluator& sizes,
                              const Call& call);

 private:
  struct Entry {
    Variant variant;
    int architecture = 0;  ///< The oldest that it runs on, as in sm_90; 0 for the host.
    bool isExact = false;  ///< It runs on no later one.
    SiteTable sites;
    GrowingList<LoadedVariant> loaded;

    bool runsOn(const DeviceInfo& device) const {
      return isExact ? architecture == device.architecture : architecture <= device.architecture;
    }
  };

  /// `device` is the one that the variant was compiled for just in time, if it was.
  Entry& add(Variant variant, const DeviceInfo* device);
  void checkArchitecture(Target target, const DeviceInfo& device) const;
  const LoadedVariant& load(Entry& entry, Device device, Stream stream);
  [[noreturn]] void refuseCall(Target target, const Binding& binding) const;

  const Signature& signature_;
  Supplier supplier_;
  std::uint64_t id_;
  std::atomic<ParameterSet> scalarsInSizes_;
  std::mutex mutex_;  ///< Held while a list grows.
  GrowingList<Entry> entries_;
};

}  // namespace ndk::rt
