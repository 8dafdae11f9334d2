#pragma once

#include <array>
#include <memory>

#include "runtime/exec/plan.h"

namespace ndk::rt {

/// The plans of one thread's recent calls, whatever their kernels. Calls that have one key bind
/// alike, and so share a plan. A caller's callback may make a call of its own, so a plan that is in
/// use is neither found nor replaced.
class PlanCache {
 public:
  struct Entry {
    std::uint64_t hash = 0;
    std::vector<std::uint64_t> key;
    bool inUse = false;
    Plan plan;
  };

  /// Marks an entry as in use, and recycles one that the cache does not hold.
  class Lease {
   public:
    Lease(PlanCache& cache, Entry* held);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Plan& plan() const { return entry_->plan; }
    /// Offers a new plan to the cache.
    void keep(const Signature& signature, const VariantSet& variants, const Call& call);

   private:
    PlanCache& cache_;
    std::unique_ptr<Entry> spare_;
    Entry* entry_;
  };

  /// Null if there is none. A lease on null gives an empty plan.
  Entry* find(const Signature& signature, const VariantSet& variants, const Call& call);

 private:
  /// The more recently used comes first.
  using Pair = std::array<std::unique_ptr<Entry>, 2>;

  /// False for a call that is too malformed to have a key.
  bool makeKey(const Signature& signature, const VariantSet& variants, const Call& call);
  Pair& pairForKey() { return pairs_[hash_ >> 57]; }

  std::array<Pair, 128> pairs_;
  std::unique_ptr<Entry> spare_;
  std::vector<std::uint64_t> key_;  ///< Only ever grows.
  std::size_t keyLength_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace ndk::rt
