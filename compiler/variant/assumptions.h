#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/size_builder.h"
#include "compiler/ir/traverse.h"
#include "compiler/variant/request.h"

namespace ndk::middle {

/// The planner's only view of the call. Each answer becomes a guard, so that a variant serves
/// exactly the calls that would have led to it: which one runs never depends on earlier calls, and
/// there are only as many as there are paths through the planner.
class Assumptions {
 public:
  /// Without a `call`, nothing can be required and preferences take large sizes for granted.
  /// A `magnification` above 1 is for tests: preferences see each size as so many times larger and
  /// add no guard, so that small arrays run under the plans of large ones.
  Assumptions(const rt::CallFacts* call, bool aheadOfTime, int magnification,
              const VariableRanges* hostVariables = nullptr);

  /// True only if `condition` holds whenever the variant runs.
  bool require(ir::Expr condition);
  /// As `require`, for a condition that spares the variant some work, and that is worth a variant
  /// of its own even for little work. Ahead of time it is added to `wishes` and does not
  /// hold, unless the guards so far settle it.
  bool requireOrWish(ir::Expr condition);
  /// Whether `condition` is likely. Either answer must lead to a correct variant.
  bool prefer(ir::Expr condition);
  /// True if the guards so far fix the value of `size`.
  bool isPinned(ir::Expr size);
  /// The value of `size` whenever the variant runs, if it is at most `limit`. Ahead of time, it
  /// must be pinned already.
  std::optional<int> smallValue(ir::Expr size, int limit);
  /// The least power of two that is likely to be at least `size`, but at most `limit`.
  int sizeClass(ir::Expr size, int limit);

  /// The value in this very call, for `explain` alone: nothing may be decided by it.
  std::optional<std::int64_t> valueInCall(ir::Expr size);

  /// Adds a guard without asking.
  void impose(ir::Expr condition);
  /// Adds the guards and the wishes of `other`.
  void adopt(const Assumptions& other);
  /// From now on nothing can be required, and preferences take small sizes for granted.
  void settleForSmall();

  bool isSmall() const { return small_; }
  /// True if answers come from a call.
  bool isInformed() const { return call_ != nullptr && !small_; }
  const std::vector<ir::Expr>& guards() const { return guards_; }
  const std::vector<ir::Expr>& wishes() const { return wishes_; }

 private:
  bool varies(ir::Expr expr) const;
  ir::Expr always(ir::Expr condition) const;
  ir::Expr typically(ir::Expr expr) const;
  bool isKnowable(ir::Expr expr);
  Wide valueOf(ir::Expr expr);
  Wide likelyValueOf(ir::Expr expr);

  const rt::CallFacts* call_;
  bool aheadOfTime_;
  int magnification_;
  const VariableRanges* hostVariables_;
  bool small_ = false;
  rt::Sizes sizes_;
  ir::SizeBuilder builder_{sizes_};
  std::vector<ir::Expr> guards_;
  ir::ExprSet guarded_;
  std::vector<ir::Expr> wishes_;
};

}  // namespace ndk::middle
