#include "runtime/exec/plan_cache.h"

#include <algorithm>
#include <bit>

namespace ndk::rt {
namespace {

constexpr std::size_t kMostWordsOfArgument = 2 * kMaxRank + 4;

/// Each part of a key says how long it is, so that equal keys come from equal parts.
class KeyWriter {
 public:
  explicit KeyWriter(std::uint64_t* words) : next_(words) {}

  void add(std::uint64_t word) {
    *next_++ = word;
    // Only the rotation and the sum wait for the word before.
    hash_ = std::rotl(hash_, 7) + word * kOdd;
  }

  void addArray(const ArrayRef& array, bool valueMatters) {
    add(static_cast<std::uint64_t>(Argument::Kind::Array) |
        static_cast<std::uint64_t>(array.type) << 2 | misalignmentOf(array) << 10 |
        array.rank << 14 | array.readOnly << 19 | array.portable << 20 |
        (array.data == nullptr) << 21 | (array.strides == nullptr) << 22 |
        array.device.is_cuda() << 23 | static_cast<std::uint64_t>(array.device.index()) << 32);
    for (int d = 0; d < array.rank; ++d) add(array.shape[d]);
    for (int d = 0; array.strides && d < array.rank; ++d) add(array.strides[d]);
    if (valueMatters && array.rank == 0 && array.data && !array.device.is_cuda()) {
      add(loadElement(array.data, array.type).real);
    }
  }

  /// The bits that tell apart the numbers that fit an integer type.
  void addValue(const Number& number) {
    const bool isInteger = number.kind == Number::Kind::Integer;
    add(isInteger);
    add(isInteger ? static_cast<std::uint64_t>(number.integer)
                  : std::bit_cast<std::uint64_t>(number.real));
  }

  template <class Value>
  void addGiven(std::span<const std::optional<Value>> values) {
    add(values.size());
    for (const std::optional<Value>& value : values) {
      add(value.has_value());
      if (value) add(static_cast<std::uint64_t>(*value));
    }
  }

  const std::uint64_t* end() const { return next_; }
  std::uint64_t hash() const { return (hash_ ^ hash_ >> 32) * kOdd; }

 private:
  static constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  std::uint64_t* next_;
  std::uint64_t hash_ = 0;
};

/// Which GPU a call asks for. It must not depend on the thread's state unless that is in the key.
std::uint64_t gpuKey(const Signature& signature, const Call& call) {
  if (call.target != Target::Cuda) return 0;
  return call.gpu >= 0 ? 2 * call.gpu : 2 * place(signature, call).device.index() + 1;
}

}  // namespace

bool PlanCache::makeKey(const Signature& signature, const VariantSet& variants, const Call& call) {
  if (call.arguments.size() > signature.parameters.size()) return false;
  const std::size_t most = 8 + kMostWordsOfArgument * call.arguments.size() +
                           2 * (call.dummies.size() + call.generics.size()) +
                           (call.shape ? call.shape->size() : 0);
  if (key_.size() < most) key_.resize(most);

  const ParameterSet valuesMatter = variants.scalarsInSizes();
  KeyWriter key(key_.data());
  key.add(variants.id());
  key.add(valuesMatter);
  key.add(call.arguments.size() | (call.target ? static_cast<int>(*call.target) + 1 : 0) << 8 |
          call.shape.has_value() << 12 | gpuKey(signature, call) << 16);
  for (std::size_t p = 0; p < call.arguments.size(); ++p) {
    const Argument& argument = call.arguments[p];
    const bool valueMatters = (valuesMatter & setOf(p)) != 0;
    if (argument.kind == Argument::Kind::Array) {
      if (argument.array.rank < 0 || argument.array.rank > kMaxRank) return false;
      key.addArray(argument.array, valueMatters);
    } else {
      key.add(static_cast<std::uint64_t>(argument.kind));
      if (valueMatters && argument.kind == Argument::Kind::Number) key.addValue(argument.number);
    }
  }
  key.addGiven(call.dummies);
  key.addGiven(call.generics);
  for (const std::int64_t extent : call.shape.value_or(Shape())) key.add(extent);
  keyLength_ = key.end() - key_.data();
  hash_ = key.hash();
  return true;
}

PlanCache::Entry* PlanCache::find(const Signature& signature, const VariantSet& variants,
                                  const Call& call) {
  if (!makeKey(signature, variants, call)) return nullptr;
  const auto matches = [this](const std::unique_ptr<Entry>& entry) {
    return entry && entry->hash == hash_ && !entry->inUse &&
           std::equal(entry->key.begin(), entry->key.end(), key_.begin(),
                      key_.begin() + keyLength_);
  };
  Pair& pair = pairForKey();
  if (!matches(pair[0])) {
    if (!matches(pair[1])) return nullptr;
    std::swap(pair[0], pair[1]);
  }
  return pair[0].get();
}

PlanCache::Lease::Lease(PlanCache& cache, Entry* held) : cache_(cache), entry_(held) {
  if (entry_ == nullptr) {
    spare_ = cache.spare_ ? std::move(cache.spare_) : std::make_unique<Entry>();
    entry_ = spare_.get();
  }
  entry_->inUse = true;
}

PlanCache::Lease::~Lease() {
  entry_->inUse = false;
  if (spare_) cache_.spare_ = std::move(spare_);
}

void PlanCache::Lease::keep(const Signature& signature, const VariantSet& variants,
                            const Call& call) {
  // The key is made again, since a new variant may have brought more scalars into it.
  if (!cache_.makeKey(signature, variants, call)) return;
  Pair& pair = cache_.pairForKey();
  if (pair[1] && pair[1]->inUse) return;
  entry_->hash = cache_.hash_;
  entry_->key.assign(cache_.key_.begin(), cache_.key_.begin() + cache_.keyLength_);
  std::swap(pair[1], spare_);
  std::swap(pair[0], pair[1]);
}

}  // namespace ndk::rt
