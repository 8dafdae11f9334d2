#include "compiler/variant/assumptions.h"

#include <algorithm>
#include <utility>

#include "compiler/variant/host_variables.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Stands in for a call of which nothing is known.
class TypicalCall : public rt::CallFacts {
 public:
  explicit TypicalCall(int extent) : extent_(extent) {}
  Wide fact(const rt::SizeNode& leaf) const override {
    return leaf.op == rt::SizeOp::Processors ? 128 : extent_;
  }

 private:
  int extent_;
};

class MagnifiedCall : public rt::CallFacts {
 public:
  MagnifiedCall(const rt::CallFacts& call, int factor) : call_(call), factor_(factor) {}
  Wide fact(const rt::SizeNode& leaf) const override {
    using enum rt::SizeOp;
    const bool grows =
        leaf.op == Dummy || leaf.op == Scalar || leaf.op == Extent || leaf.op == Leading;
    return call_.fact(leaf) * (grows ? factor_ : 1);
  }

 private:
  const rt::CallFacts& call_;
  int factor_;
};

Expr liesOnHost(Expr scalar) {
  return eq(scalar.context().size(rt::SizeOp::OnDevice, scalar.tag()), 0);
}

}  // namespace

Assumptions::Assumptions(const rt::CallFacts* call, bool aheadOfTime, int magnification,
                         const VariableRanges* hostVariables)
    : call_(call),
      aheadOfTime_(aheadOfTime),
      magnification_(magnification),
      hostVariables_(hostVariables) {}

bool Assumptions::varies(Expr expr) const {
  return hostVariables_ != nullptr && usesHostVariable(expr);
}

Expr Assumptions::always(Expr condition) const {
  return varies(condition) ? atEveryLaunch(*hostVariables_, condition) : condition;
}

Expr Assumptions::typically(Expr expr) const {
  return varies(expr) ? atTypicalLaunch(*hostVariables_, expr) : expr;
}

void Assumptions::impose(Expr condition) {
  if (!condition.is(1) && guarded_.insert(condition).second) guards_.push_back(condition);
}

void Assumptions::adopt(const Assumptions& other) {
  for (const Expr guard : other.guards_) impose(guard);
  wishes_.insert(wishes_.end(), other.wishes_.begin(), other.wishes_.end());
}

void Assumptions::settleForSmall() { small_ = true; }

// A scalar that lies on the device is never fetched just to choose a variant.
bool Assumptions::isKnowable(Expr expr) {
  if (!isInformed() || !isSizeExpr(expr)) return false;
  return !anyNode(expr,
                  [&](Expr node) { return node.op() == Op::Scalar && !require(liesOnHost(node)); });
}

Wide Assumptions::valueOf(Expr expr) {
  const rt::SizeId id = builder_.add(expr);
  if (isKnowable(expr)) return rt::evaluate(sizes_, id, *call_);
  return rt::evaluate(sizes_, id, TypicalCall(small_ ? 64 : 4096));
}

Wide Assumptions::likelyValueOf(Expr expr) {
  if (magnification_ <= 1 || !isKnowable(expr)) return valueOf(expr);
  return rt::evaluate(sizes_, builder_.add(expr), MagnifiedCall(*call_, magnification_));
}

bool Assumptions::require(Expr condition) {
  condition = always(condition);
  if (const auto known = condition.integer()) return *known != 0;
  if (!isKnowable(condition)) return false;
  const bool holds = valueOf(condition) != 0;
  if (holds || !aheadOfTime_) impose(holds ? condition : ~condition);
  return holds;
}

bool Assumptions::requireOrWish(Expr condition) {
  condition = always(condition);
  if (const auto known = condition.integer()) return *known != 0;
  if (guarded_.contains(condition)) return true;
  if (!isSizeExpr(condition)) return false;
  if (call_ == nullptr || (aheadOfTime_ && !isPinned(condition))) {
    ExprSet seen;
    forEachNode(condition, seen, [&](Expr node) {
      if (node.op() == Op::Scalar) wishes_.push_back(liesOnHost(node));
    });
    wishes_.push_back(condition);
    return false;
  }
  const bool wasSmall = std::exchange(small_, false);
  const bool holds = require(condition);
  small_ = wasSmall;
  return holds;
}

bool Assumptions::prefer(Expr condition) {
  condition = typically(condition);
  if (!isSizeExpr(condition)) return false;
  const bool holds = likelyValueOf(condition) != 0;
  if (!aheadOfTime_ && magnification_ <= 1 && isKnowable(condition))
    impose(holds ? condition : ~condition);
  return holds;
}

bool Assumptions::isPinned(Expr size) {
  const auto isOpen = [&](Expr leaf) {
    if (leaf.op() != Op::Size && leaf.op() != Op::Scalar) return false;
    const Expr wide = convert(leaf, Type::Int64);
    return !guarded_.contains(eq(wide, static_cast<std::int64_t>(valueOf(wide))));
  };
  return isSizeExpr(size) && !varies(size) && !anyNode(size, isOpen);
}

std::optional<int> Assumptions::smallValue(Expr size, int limit) {
  if (varies(size) || (aheadOfTime_ && !isPinned(size))) return std::nullopt;
  if (!require(le(0, size) & le(size, limit))) return std::nullopt;
  const auto value = static_cast<int>(valueOf(size));
  impose(eq(size, value));
  return value;
}

std::optional<std::int64_t> Assumptions::valueInCall(Expr size) {
  if (call_ == nullptr || anyNode(size, [](Expr node) { return node.op() == Op::Scalar; }))
    return {};
  const rt::SizeId id = builder_.add(typically(size));
  return static_cast<std::int64_t>(rt::evaluate(sizes_, id, *call_));
}

int Assumptions::sizeClass(Expr size, int limit) {
  if (!isSizeExpr(size)) return limit;
  size = typically(size);
  const Wide value = likelyValueOf(size);
  int power = 1;
  while (power < limit && power < value) power *= 2;
  if (power > 1) prefer(lt(power / 2, size));
  if (power < limit) prefer(le(size, power));
  return std::min(power, limit);
}

}  // namespace ndk::middle
