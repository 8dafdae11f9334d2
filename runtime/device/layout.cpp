#include "runtime/device/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "runtime/descriptor/evaluator.h"

namespace ndk::rt {
namespace {

/// Decides whether a sum of terms, each a positive coefficient times an integer between 0 and a
/// bound, can equal a given number. That is NP-hard, but a few steps settle any slices of an array.
class BoundedSum {
 public:
  void add(Wide coefficient, Wide bound) {
    if (coefficient != 0 && bound > 0) terms_[count_++] = {coefficient, bound};
  }

  /// Errs towards true.
  bool mayEqual(Wide total) {
    merge();
    Wide reach = 0;
    Wide divisor = 0;
    for (int i = 0; i < count_; ++i) {
      terms_[i].reachBelow = reach;
      reach += terms_[i].coefficient * terms_[i].bound;
      for (Wide rest = terms_[i].coefficient; rest != 0;)
        divisor = std::exchange(rest, divisor % rest);
      terms_[i].divisor = divisor;
    }
    return total >= 0 && search(count_ - 1, total);
  }

 private:
  struct Term {
    Wide coefficient = 0;
    Wide bound = 0;
    Wide reachBelow = 0;  ///< The greatest sum of the smaller terms.
    Wide divisor = 0;     ///< Of every sum of this term and those.
  };

  /// Sorts the terms, and folds each into a smaller one that fills the gaps between its multiples.
  void merge() {
    std::sort(terms_.begin(), terms_.begin() + count_,
              [](const Term& a, const Term& b) { return a.coefficient < b.coefficient; });
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const Term term = terms_[i];
      const auto fills = [&term](const Term& small) {
        return term.coefficient % small.coefficient == 0 &&
               term.coefficient / small.coefficient <= small.bound + 1;
      };
      const auto host = std::find_if(terms_.begin(), terms_.begin() + kept, fills);
      if (host == terms_.begin() + kept) {
        terms_[kept++] = term;
      } else {
        host->bound += term.coefficient / host->coefficient * term.bound;
      }
    }
    count_ = kept;
  }

  bool search(int top, Wide total) {
    if (top < 0) return total == 0;
    const Term& term = terms_[top];
    if (total % term.divisor != 0) return false;
    const Wide excess = std::max<Wide>(total - term.reachBelow, 0);
    const Wide least = (excess + term.coefficient - 1) / term.coefficient;
    for (Wide x = std::min(term.bound, total / term.coefficient); x >= least; --x) {
      if (--budget_ < 0 || search(top - 1, total - x * term.coefficient)) return true;
    }
    return false;
  }

  std::array<Term, 2 * kMaxRank + 2> terms_;
  int count_ = 0;
  int budget_ = 1 << 18;
};

/// The dims of an array, from the smallest stride to the largest.
std::array<int, kMaxRank> innermostFirst(const Dims& strides, int rank) {
  std::array<int, kMaxRank> order{};
  std::iota(order.begin(), order.begin() + rank, 0);
  std::sort(order.begin(), order.begin() + rank, [&strides](int a, int b) {
    return std::pair(std::abs(strides[a]), b) < std::pair(std::abs(strides[b]), a);
  });
  return order;
}

}  // namespace

Wide countOf(Shape shape) {
  Wide count = 1;
  for (const std::int64_t extent : shape) count = saturatingMul(count, extent);
  return count;
}

Dims rowMajorStrides(Shape shape) {
  Dims strides{};
  std::uint64_t stride = 1;  // Wraps only for an array that is empty, or about to be refused.
  for (std::size_t d = shape.size(); d-- > 0;) {
    strides[d] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(std::max<std::int64_t>(shape[d], 1));
  }
  return strides;
}

Dims stridesOf(const ArrayRef& array) {
  if (array.strides == nullptr) return rowMajorStrides(shapeOf(array));
  Dims strides{};
  std::copy_n(array.strides, array.rank, strides.begin());
  return strides;
}

Dims packedStrides(const ArrayRef& array) {
  const auto order = innermostFirst(stridesOf(array), array.rank);
  Dims strides{};
  std::int64_t stride = 1;
  for (int i = 0; i < array.rank; ++i) {
    strides[order[i]] = stride;
    stride *= array.shape[order[i]];
  }
  return strides;
}

ByteRange rangeOf(const ArrayRef& array) {
  const Dims strides = stridesOf(array);
  ByteRange range{0, 1};
  for (int d = 0; d < array.rank; ++d) {
    if (array.shape[d] == 0) return {};
    Wide& side = strides[d] < 0 ? range.begin : range.end;
    side = saturatingAdd(side, Wide{strides[d]} * (array.shape[d] - 1));
  }
  return {saturatingMul(range.begin, sizeOf(array.type)),
          saturatingMul(range.end, sizeOf(array.type))};
}

Footprint::Footprint(const ArrayRef& array)
    : Footprint(array.data, sizeOf(array.type), shapeOf(array), stridesOf(array).data(),
                sizeOf(array.type)) {}

Footprint::Footprint(const void* data, int elementBytes, Shape shape, const std::int64_t* strides,
                     int strideBytes)
    : elementBytes_(elementBytes) {
  if (countOf(shape) == 0) return;
  begin_ = reinterpret_cast<std::uintptr_t>(data);
  end_ = begin_ + elementBytes;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    const Wide stride = Wide{strides[d]} * strideBytes;
    Wide& side = stride < 0 ? begin_ : end_;
    side = saturatingAdd(side, saturatingMul(stride, shape[d] - 1));
    runs_[count_++] = {stride < 0 ? -stride : stride, shape[d] - 1};
  }
  std::ranges::sort(std::span(runs_).first(count_), {}, &Run::stride);
}

int Footprint::grain() const {
  int grain = elementBytes_;
  for (const Run& run : runs()) {
    while ((run.stride & (grain - 1)) != 0) grain /= 2;
  }
  return grain;
}

bool Footprint::mayOverlap(const Footprint& other) const {
  if (std::max(begin_, other.begin_) >= std::min(end_, other.end_)) return false;
  // A byte lies some way above the start of this one, and the rest of this distance below the end
  // of the other.
  const Wide distance = other.end_ - begin_;
  int unit = std::min(grain(), other.grain());
  while (distance % unit != 0) unit /= 2;
  BoundedSum sum;
  for (const Footprint* footprint : {this, &other}) {
    sum.add(1, footprint->elementBytes_ / unit - 1);
    for (const Run& run : footprint->runs()) sum.add(run.stride / unit, run.last);
  }
  return sum.mayEqual(distance / unit - 1);
}

bool Footprint::mayOverlapItself() const {
  const int unit = grain();
  Wide reach = elementBytes_ - unit;  // Of an element and the dims so far.
  for (std::size_t i = 0; i < count_; ++i) {
    const auto [stride, last] = runs_[i];
    if (stride <= reach) {
      // Can steps either way, within an element and along the inner dims, undo some along this one?
      BoundedSum sum;
      sum.add(stride, last - 1);
      sum.add(unit, 2 * Wide{elementBytes_ / unit - 1});
      for (const Run& inner : runs().first(i)) sum.add(inner.stride, 2 * inner.last);
      if (sum.mayEqual(reach - stride)) return true;
    }
    reach += stride * last;
  }
  return false;
}

StridedCopy describeCopy(const ArrayRef& to, const ArrayRef& from) {
  StridedCopy copy{static_cast<char*>(to.data), static_cast<const char*>(from.data),
                   sizeOf(to.type), static_cast<std::int64_t>(countOf(shapeOf(to)))};
  const Dims toStrides = stridesOf(to);
  const Dims fromStrides = stridesOf(from);
  const auto order = innermostFirst(toStrides, to.rank);
  for (int i = 0; i < to.rank && copy.count > 0; ++i) {
    const std::int64_t extent = to.shape[order[i]];
    if (extent == 1) continue;
    const std::int64_t toStride = toStrides[order[i]] * copy.elementSize;
    const std::int64_t fromStride = fromStrides[order[i]] * copy.elementSize;
    const int last = copy.rank - 1;
    if (last >= 0 && toStride == copy.toStrides[last] * copy.extents[last] &&
        fromStride == copy.fromStrides[last] * copy.extents[last]) {
      copy.extents[last] *= extent;
      continue;
    }
    copy.extents[copy.rank] = extent;
    copy.toStrides[copy.rank] = toStride;
    copy.fromStrides[copy.rank++] = fromStride;
  }
  if (copy.rank == 0) {
    copy.rank = 1;
    copy.extents[0] = copy.count;
    copy.toStrides[0] = copy.fromStrides[0] = copy.elementSize;
  }
  return copy;
}

}  // namespace ndk::rt
