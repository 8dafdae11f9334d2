#pragma once

#include <map>
#include <optional>
#include <span>
#include <utility>

#include "compiler/sema/symbols.h"

namespace ndk::sema {

/// How the axes of a kernel index its arrays.
class Indexing {
 public:
  /// Sets the indices that `...` stands for. Without this call their number is unknown.
  void setLeading(std::vector<Expr> indices) { leading_ = std::move(indices); }
  /// Sets them for a called kernel, or back again, and gives the earlier ones.
  std::optional<std::vector<Expr>> exchangeLeading(std::optional<std::vector<Expr>> indices) {
    return std::exchange(leading_, std::move(indices));
  }
  /// The indices that an access to `array` starts with; none while their number is unknown.
  std::span<const Expr> leadingOf(const ArrayView& array) const {
    return array.hasLeading && leading_ ? *leading_ : std::span<const Expr>();
  }
  bool knowsRank(const ArrayView& array) const { return !array.hasLeading || leading_; }
  std::size_t rankAfterLeading(const ArrayView& array) const {
    return array.shape.size() - leadingOf(array).size();
  }

  /// Records that the bare index of `axis` indexes this dim, or with -1 that something else does.
  void record(ir::ArrayId array, std::size_t dim, int axis) {
    int& sole = soleAxes_.try_emplace({array, dim}, axis).first->second;
    if (sole != axis) sole = -1;
  }
  /// The axis whose bare index alone indexes this dim of a parameter.
  std::optional<int> soleAxisOf(ir::ArrayId array, std::size_t dim) const {
    const auto found = soleAxes_.find({array, dim});
    if (found == soleAxes_.end() || found->second < 0) return std::nullopt;
    return found->second;
  }

 private:
  std::optional<std::vector<Expr>> leading_;
  std::map<std::pair<ir::ArrayId, std::size_t>, int> soleAxes_;
};

}  // namespace ndk::sema
